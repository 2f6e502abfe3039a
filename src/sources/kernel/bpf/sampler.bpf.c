/* Runs when an event fires, and puts one capture of the current thread into the ring. */
#include "call_probes.h"
#include "captures.h"
#include "event_probes.h"
#include "urgency.h"
#include "waits.h"

/* The kernel keeps its helpers for reading memory from programs under other licences. */
char program_license[] SEC("license") = "Dual MIT/GPL";
/* For the message if the verifier refuses it. */
const volatile uint32_t clang_version = __clang_major__;

enum {
    /* Captures that interrupt may take a quarter of a CPU, after a burst of a few milliseconds. */
    PACE_FACTOR = 4,
    PACE_BURST = 10000000,
};

struct occasion {
    uint32_t event;
    uint64_t period; /* 0 for a tracepoint */
    uint64_t address;
    bool is_paced, is_precise, is_in_kernel;
};

static __always_inline void take_kernel_chain(void *context, const struct occasion *occasion,
                                              struct scratch *scratch)
{
    uint32_t first = occasion->is_precise;
    scratch->kernel_chain[0] = occasion->address;
    long size = occasion->is_in_kernel
                    ? bpf_get_stack(context, scratch->kernel_chain + first,
                                    sizeof scratch->kernel_chain - first * sizeof(uint64_t), 0)
                    : 0;
    scratch->capture.kernel_count = first + (size > 0 ? (uint32_t)size / sizeof(uint64_t) : 0);
}

static __always_inline void capture(void *context, struct occasion occasion, bool with_callbacks)
{
    struct scratch *scratch = scratch_for(SCRATCH_OF_EVENTS);
    if (!scratch || !begin_capture(current_task(), scratch, occasion.event, occasion.period))
        return;
    uint64_t start = bpf_ktime_get_ns();
    if (occasion.is_paced && scratch->paid_until > start + PACE_BURST) {
        add_atomically(&lost_captures, 1);
        return;
    }
    take_kernel_chain(context, &occasion, scratch);
    /* A tracepoint's sample is not lost with its stack. */
    if (!finish_own_capture(SCRATCH_OF_EVENTS, with_callbacks) && occasion.period)
        add_atomically(&lost_captures, 1);
    if (occasion.is_paced)
        pay_for_capture(scratch, start, PACE_FACTOR);
}

/* Another task can have the CPU in the middle of it, so it takes a scratch as probes do. */
static __always_inline void capture_preemptibly(void *context, struct occasion occasion,
                                                bool with_callbacks)
{
    int slot = claim_scratch();
    struct scratch *scratch = slot < 0 ? NULL : scratch_at(slot);
    if (!scratch)
        return;
    if (begin_capture(current_task(), scratch, occasion.event, 0)) {
        take_kernel_chain(context, &occasion, scratch);
        finish_capture_in(slot, with_callbacks);
    }
    add_atomically(&scratch->claims, -1);
}

/* Returning 0 keeps perf from writing a sample of its own. */
static __always_inline int on_counter(struct bpf_perf_event_data *context, unsigned slot,
                                      bool with_callbacks)
{
    if (!(settings.scoped_slots >> slot & 1) || is_in_scope())
        capture(context,
                (struct occasion){.event = settings.counter_events[slot],
                                  .period = context->sample_period ?: 1,
                                  .is_paced = settings.paced_slots >> slot & 1,
                                  .address = sampled_address(context),
                                  .is_precise = settings.precise_slots >> slot & 1,
                                  .is_in_kernel = (int64_t)sampled_address(context) < 0},
                with_callbacks);
    return 0;
}

/*
 * Gives only the stack. perf then writes the fields, and the reader joins the two. It must return
 * 1, or the tracepoint would be withheld from every user of perf on the machine.
 */
static __always_inline int on_firing(void *context, bool with_callbacks)
{
    if (is_in_scope())
        capture(context,
                (struct occasion){.event = event_of_tracepoint(context), .is_in_kernel = true},
                with_callbacks);
    return 1;
}

/* The same for a probe that somebody has defined in tracefs, as `perf probe` does. */
static __always_inline int on_defined(probe_registers *context, bool with_callbacks)
{
    if (is_in_scope())
        capture_preemptibly(context,
                            (struct occasion){.event = event_of_tracepoint(context),
                                              .is_in_kernel = (int64_t)probed_address(context) < 0},
                            with_callbacks);
    return 1;
}

/* Defines the entry points NAME and NAME_without_callbacks, of which the loader takes one. */
#define ENTRY_POINTS(section, name, function, ...)                                                 \
    SEC(section) int name(void *context)                                                           \
    {                                                                                              \
        return function(context, ##__VA_ARGS__, true);                                             \
    }                                                                                              \
    SEC(section) int name##_without_callbacks(void *context)                                       \
    {                                                                                              \
        return function(context, ##__VA_ARGS__, false);                                            \
    }

#define COUNTER_ENTRY_POINTS(slot) ENTRY_POINTS("perf_event", on_counter_##slot, on_counter, slot)
FOR_EACH_COUNTER_SLOT(COUNTER_ENTRY_POINTS)
ENTRY_POINTS("tracepoint", on_tracepoint, on_firing)
ENTRY_POINTS("uprobe", on_defined_probe, on_defined)
ENTRY_POINTS("uprobe", on_user_probe_0, on_user_probe, 0)
ENTRY_POINTS("uprobe", on_user_probe_1, on_user_probe, 1)
#define KERNEL_ENTRY_POINTS(slot)                                                                  \
    ENTRY_POINTS("kprobe", on_kernel_function_##slot, on_kernel_function, slot)
FOR_EACH_OF_EIGHT(KERNEL_ENTRY_POINTS)
