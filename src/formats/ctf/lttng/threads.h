/*
 * Tells Trace Compass which process each thread belongs to, and which thread is on each CPU.
 *
 * Tracepoints name threads by the kernel's own numbers. In a PID namespace those differ from the
 * profile's, so each is matched with its row when it fires a tracepoint itself.
 */
#pragma once

#include "formats/ctf/trace.h"

/* A zeroed one is ready. */
struct lttng_threads {
    VECTOR(struct lttng_thread) all;
    struct map by_kernel_id; /* positions in `all` plus one, of the latest with each number */
    struct map cpus;         /* of struct running_thread */
    bool has_other_ids;      /* than the profile's */
};

void lttng_threads_free(struct lttng_threads *threads);

/* A tracepoint has fired in this thread. */
void lttng_threads_meet(struct lttng_threads *threads, const struct profile *profile,
                        uint32_t kernel_id, thread_id row);
void lttng_threads_fork(struct lttng_threads *threads, uint32_t kernel_id, uint64_t time);
void lttng_threads_switch(struct lttng_threads *threads, int32_t cpu, uint32_t kernel_id,
                          struct cursor name);
/*
 * Trace Compass gives each event to the thread that its CPU has last switched to. So this writes a
 * switch if that is another: before the CPU's first, and where one was lost or not recorded.
 */
void lttng_threads_infer_switch(struct lttng_threads *threads, struct ctf_trace *trace, int32_t cpu,
                                uint64_t time, uint32_t kernel_id, const char *name);

/* At the end: describes each thread at `start`, or just before its fork. */
void lttng_threads_dump(const struct lttng_threads *threads, struct ctf_trace *trace,
                        const struct profile *profile, uint64_t start);
