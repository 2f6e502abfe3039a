/* Decides which of the kernel's records belong in the recording, and hands them to the resolver. */
#pragma once

#include "perf/idle.h"
#include "sources/kernel/counters.h"
#include "sources/kernel/pid_namespace_mask.h"
#include "sources/kernel/waits.h"
#include "sources/sampler.h"

/* What the latest firing of a tracepoint on one CPU has left for the next record. */
struct firing {
    /* From the BPF program, waiting for perf's record with the fields. */
    bool has_stack;
    struct moment moment;
    stack_id stack;
    /* From perf's record. */
    uint64_t stream_id, digest;
};

/* It borrows what it points to. The counters' plans follow the events, after the first. */
struct kernel_feed {
    const struct source_request *request;
    const struct counters *counters;
    const struct architecture *architecture;
    struct resolver *resolver;
    bool bpf_gives_stacks;
    bool in_pid_namespace;
    bool masks_switches; /* it has those of every CPU, in a PID namespace */
    struct interrupt_code interrupts;

    struct map firings; /* of struct firing, by CPU and event */
    struct kernel_waits waits;
    struct outsiders outsiders;
    struct buffer payload;
    uint64_t latest_change;   /* of a task or a mapping */
    uint64_t latest_turnover; /* when a task last began or ended, or 0 */
    uint64_t next_review, lost_at_review;
    uint64_t lost_samples;                 /* as far as the rings have told */
    VECTOR(struct counter_totals) flushed; /* by event, as of the latest flush */
};

void kernel_feed_free(struct kernel_feed *feed);
void kernel_feed_keep_stacks(struct kernel_feed *feed, struct renewal *renewal);

/* Lets the resolver open a mapped file ahead of the record's turn. */
void kernel_feed_preview(const struct kernel_feed *feed, const struct perf_record *record);
void kernel_feed_side_band(struct kernel_feed *feed, const struct perf_record *record);
/* A record from a ring of samples. */
void kernel_feed_perf(struct kernel_feed *feed, const struct perf_record *record);
void kernel_feed_bpf(struct kernel_feed *feed, struct cursor record);
void kernel_feed_loss(const struct kernel_feed *feed, uint64_t time, int cpu, uint64_t count);
/* After each drain: tells the accounting of an overload that only the counters know of. */
void kernel_feed_review(struct kernel_feed *feed, uint64_t time);
/* Passes on an estimate of what hardware events have missed since the last call. */
void kernel_feed_flush(struct kernel_feed *feed, uint64_t time);
/* After the last record: passes on what the counters tell of losses, throttling and multiplexing.
 */
void kernel_feed_finish(struct kernel_feed *feed, uint64_t time);
