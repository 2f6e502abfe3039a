/*
 * Stops running threads with ptrace, each just long enough for a snapshot.
 *
 * A thread is attached for one stop and then let go. So in between its signals and job control
 * never pass through us, a debugger can attach, and nothing is left behind if we are killed.
 *
 * A thread stops when it next runs, which can be late or never, and must then be let go at once.
 * So each stop has a thread of ours to itself. A tracer that ends lets go of its tracee, which is
 * the only way to do that before the tracee has stopped.
 */
#pragma once

#include "sources/ptrace/stack/snapshot.h"
#include "sources/ptrace/stop/machine.h"
#include "sources/ptrace/stop/on_cpu.h"

struct stop_request {
    struct subject subject;
    struct sighting sighting;
    uint64_t weight;      /* what the poll stands for */
    bool only_if_running; /* where it waits for a CPU is of no interest */
};

struct stop {
    struct stop_request request;
    uint64_t requested_at;
    int error; /* an errno; EAGAIN if the thread has blocked in the meantime; 0 for a snapshot */
    bool cut;  /* it may have cut a system call short */
    bool was_running; /* it is where a timer would have met it, and not where it waited for a CPU */
    uint64_t program; /* as in struct thread_stat */
    struct machine_state state;
    struct snapshot *snapshot;
};

struct stopper;

/* Until it is freed, Ctrl-Z takes effect only while no thread is stopped. */
struct stopper *stopper_new(void);
/* Abandons the stops that are under way. */
void stopper_free(struct stopper *stopper);

/* False if too many stops are under way. */
bool stopper_request(struct stopper *stopper, const struct stop_request *request);
/* A stop that has ended, which holds until the next call. NULL if there is no more for now. */
struct stop *stopper_collect(struct stopper *stopper);
/* Waits up to `patience` nanoseconds until every stop has ended. */
void stopper_await(struct stopper *stopper, uint64_t patience);
