/*
 * Chooses between the threads' own timers and one on each CPU.
 *
 * A thread's timer starts with a whole period and stops before its exit, so short threads and
 * processes are missed. A CPU's timer meets every task in proportion to its time, but it also
 * wakes idle CPUs and interrupts other programs. So those run only while tasks come and go.
 */
#pragma once

#include "sources/kernel/counters.h"

/* A zeroed one starts with the threads' own. */
struct timer_choice {
    bool on_cpus;
    uint64_t repeat_at; /* 0 once the latest change has been made twice */
};

/* After each drain. `latest_turnover` is when a task last began or ended, or 0. */
void timer_choice_review(struct timer_choice *choice, struct counters *counters,
                         uint64_t latest_turnover, uint64_t now);
