/* Where, and how promptly, the calling thread gets a CPU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Asks for what needs no privilege. Threads that are started later inherit it. */
void own_scheduling_hurry(void);
/* How long it has waited for a CPU so far. */
uint64_t own_scheduling_delay(void);
/* Keeps it to that CPU, or to the others that the process may use. False if there is no such CPU.
 */
bool own_scheduling_place(int cpu, bool on_it);

/* A timer of ours has fired, and taken a CPU from whoever had it. */
struct preemption {
    int32_t cpu;
    uint64_t switched_at; /* as from thread_switch_time() */
    uint64_t delay;       /* how long before that the timer had fired */
};

/*
 * Call it at once after a sleep, before reading any CPU clock. `delay_before` is
 * own_scheduling_delay() from just before the sleep.
 */
struct preemption own_scheduling_preemption(uint64_t delay_before);
