/*
 * The recorder's part in timing waits with BPF: it runs the sweeps, and watches the rate of
 * switches.
 *
 * A thread's own perf events cost as much at each switch as all that the program does there. Events
 * on the CPUs cost nothing at a switch, but also interrupt when the target does not run. So they
 * take over only once the target has been seen to switch very often. The kernel goes on switching
 * a thread's emptied set of events for a second, so a running target is looked at before it gets
 * any.
 */
#pragma once

#include "sources/kernel/bpf_program.h"
#include "sources/kernel/feed.h"

/* A zeroed one does nothing. It borrows what it points to. */
struct wait_timer {
    struct loaded_bpf *bpf;
    const struct kernel_feed *feed;
    struct counters *counters; /* NULL unless they may yet be moved */
    uint64_t switches, counted_at;
    uint64_t started_at, next_sweep;
};

/* These two come some milliseconds apart, and before the counters are attached. */
void wait_timer_look_ahead(struct wait_timer *timer, const event_list *events,
                           const struct counters *counters);
void wait_timer_place_counters(struct wait_timer *timer, struct counters *counters);
/* It stays idle if no event of the feed counts waiting. */
bool wait_timer_start(struct wait_timer *timer, struct loaded_bpf *bpf,
                      const struct kernel_feed *feed, struct counters *counters,
                      struct error *error);
/* After each drain. Gives the time within which it wants the next. */
uint64_t wait_timer_review(struct wait_timer *timer, uint64_t time);
/* Samples the waits that still last, up to now. */
void wait_timer_flush(struct wait_timer *timer);
void wait_timer_stop(struct wait_timer *timer);
