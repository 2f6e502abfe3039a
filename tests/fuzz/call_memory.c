/* The memory in which the call hooks count, and on which their program may scribble. */
#include "fuzz.h"

#include "sources/calls/traced_process.h"

#include <sys/mman.h>

static const struct profile *checked_profile;

static bool check_event(struct sink *sink, const struct event *event, struct error *error)
{
    (void)sink, (void)error;
    bool is_call = event->kind == EVENT_ENTER || event->kind == EVENT_LEAVE;
    stack_id stack = is_call ? event->call.stack : event->call_sum.stack;
    if ((is_call || event->kind == EVENT_CALL_SUM) &&
        (!stack || stack >= checked_profile->stacks.count ||
         event->thread >= checked_profile->threads.count))
        abort();
    return true;
}

/* The input is the beginning of each part of the memory, after 16 bits of size. */
static void fill_memory(struct call_memory *memory, bool has_rings, struct cursor bytes)
{
    void *parts[] = {memory,       memory->threads, memory->functions,
                     memory->text, memory->nodes,   memory->events + calls_ring_start(1)};
    for (size_t i = 0; i < COUNT_OF(parts) - !has_rings; i++) {
        size_t stated = cursor_u16(&bytes);
        struct cursor part = cursor_slice(&bytes, min_u64(stated, cursor_remaining(&bytes)));
        if (!part.failed)
            memcpy(parts[i], part.bytes, part.size);
    }
}

void fuzz_calls(struct cursor bytes)
{
    struct tracing tracing = {.timeline = cursor_u8(&bytes) & 1};
    enum calls_mode mode = tracing.timeline ? CALLS_TIMELINE : CALLS_SUMMED;
    size_t size = calls_memory_size(mode);
    struct call_memory *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    fill_memory(memory, tracing.timeline, bytes);
    CLEANUP(profile_free_indirect) struct profile *profile = profile_new();
    checked_profile = profile;
    struct trace trace = {.profile = profile,
                          .resolver = made_up_resolver(profile, &(struct sink){check_event}),
                          .tracing = &tracing,
                          .mode = mode,
                          .clock = {.tick_length = 1, .now = 1000}};
    struct traced_process *process = traced_process_new(
        &trace, &(struct agent_arrival){.pid = MADE_UP_PID, .call_memory = memory});
    call_reader_look(process);
    vector_for_each (thread, &process->threads) {
        (*thread)->seen_alive = trace.clock.now;
        thread_reader_sum(*thread);
    }
    traced_process_free(process);
    call_ring_pass_on_durations(&trace);
    resolver_free(trace.resolver);
}
