/* Runs when an event fires, and puts one capture of the current thread into the ring. */
#include "captures.h"
#include "waits.h"

/* The kernel keeps its helpers for reading memory from programs under other licences. */
char program_license[] SEC("license") = "Dual MIT/GPL";

enum {
    /* Captures that interrupt may take a quarter of a CPU, after a burst of a few milliseconds. */
    PACE_FACTOR = 4,
    PACE_BURST = 10000000,
};

static __noinline void capture(void *context, uint32_t event, uint64_t period, bool paced,
                               bool in_kernel)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct scratch *scratch = scratch_for(SCRATCH_OF_EVENTS);
    if (!scratch || !begin_capture(task, scratch, event, period))
        return;
    uint64_t start = bpf_ktime_get_ns();
    if (paced && scratch->paid_until > start + PACE_BURST) {
        __sync_fetch_and_add(&lost_captures, 1);
        return;
    }
    long size = in_kernel
                    ? bpf_get_stack(context, scratch->kernel_chain, sizeof scratch->kernel_chain, 0)
                    : 0;
    scratch->capture.kernel_count = size > 0 ? (uint32_t)size / sizeof(uint64_t) : 0;
    /* A tracepoint has no period here. Its sample is not lost with its stack. */
    if (!finish_own_capture(SCRATCH_OF_EVENTS) && period)
        __sync_fetch_and_add(&lost_captures, 1);
    if (paced)
        pay_for_capture(scratch, start, PACE_FACTOR);
}

/* Returning 0 keeps perf from writing a sample of its own. */
#define COUNTER_PROGRAM(slot)                                                                      \
    SEC("perf_event") int on_counter_##slot(struct bpf_perf_event_data *context)                   \
    {                                                                                              \
        if (!(settings.scoped_slots >> (slot)&1) || is_in_scope())                                 \
            capture(context, settings.counter_events[slot], context->sample_period ?: 1,           \
                    settings.paced_slots >> (slot)&1, was_in_kernel(context));                     \
        return 0;                                                                                  \
    }
FOR_EACH_COUNTER_SLOT(COUNTER_PROGRAM)

/*
 * Gives only the stack. perf then writes the fields, and the reader joins the two. It must return
 * 1, or the tracepoint would be withheld from every user of perf on the machine.
 */
SEC("tracepoint")
int on_tracepoint(void *context)
{
    if (is_in_scope())
        capture(context, (uint32_t)bpf_get_attach_cookie(context), 0, false, true);
    return 1;
}
