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

/*
 * That, and how long it has run. It takes both to tell when it was woken, since a thread that
 * preempts another is charged from then on, also while the other finishes a system call.
 */
uint64_t own_scheduling_time_awake(void);

/* A timer of ours has fired, and taken a CPU from whoever had it. */
struct preemption {
    int32_t cpu;
    uint64_t fired_at;
    uint64_t delay; /* from then until we ran */
};

/* Call it at once after a sleep until `due`. `time_awake` is from just before the sleep. */
struct preemption own_scheduling_preemption(uint64_t due, uint64_t time_awake);
