/* The memory in which the call hooks count, and on which their program may scribble. */
#include "fuzz.h"

#include "process/procfs.h"
#include "profile/gap.h"
#include "sources/calls/call_reader.h"

#include <sys/mman.h>

struct checking_host {
    struct call_host host;
    struct profile *profile;
};

static frame_id any_frame(struct call_host *host, uint64_t address __attribute__((unused)))
{
    return profile_add_gap(CONTAINER_OF(host, struct checking_host, host)->profile, GAP_NO_FILE);
}

static thread_id add_row(struct call_host *host, const struct thread_reader *thread)
{
    return profile_add_thread(CONTAINER_OF(host, struct checking_host, host)->profile,
                              &(struct thread){.tid = thread->tid, .name = thread->name});
}

static void check_event(struct call_host *host, struct event *event)
{
    const struct profile *profile = CONTAINER_OF(host, struct checking_host, host)->profile;
    stack_id stack = event->kind == EVENT_CALL_SUM ? event->call_sum.stack : event->call.stack;
    if (!stack || stack >= profile->stacks.count || event->thread >= profile->threads.count)
        abort();
}

/* The input is the beginning of each part of the memory, after 16 bits of size. */
static void fill_memory(struct call_memory *memory, struct cursor bytes)
{
    void *parts[] = {memory,       memory->threads, memory->functions,
                     memory->text, memory->nodes,   memory->events + calls_ring_start(1)};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        size_t stated = cursor_u16(&bytes);
        struct cursor part = cursor_slice(&bytes, min_u64(stated, cursor_remaining(&bytes)));
        if (!part.failed)
            memcpy(parts[i], part.bytes, part.size);
    }
}

static void read_note(struct call_host *host, struct call_reader *reader, uint32_t function)
{
    (void)host;
    char line[CALLS_STRING_MAX];
    call_reader_noted_mapping(reader, reader->memory->functions[function].text, line);
    procfs_parse_mapping(line, &(struct memory_mapping){0});
}

void fuzz_calls(struct cursor bytes)
{
    size_t size = calls_memory_size(CALLS_TIMELINE);
    struct call_memory *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    struct tracing tracing = {.timeline = cursor_u8(&bytes) & 1};
    fill_memory(memory, bytes);
    CLEANUP(profile_free_indirect) struct profile *profile = profile_new();
    struct call_context context = {.profile = profile,
                                   .tracing = &tracing,
                                   .mode = tracing.timeline ? CALLS_TIMELINE : CALLS_SUMMED,
                                   .clock = {.tick_length = 1, .now = 1000}};
    struct checking_host host = {{any_frame, add_row, check_event, read_note}, profile};
    struct call_reader reader = {.context = &context, .host = &host.host, .memory = memory};
    call_reader_look(&reader);
    vector_for_each (thread, &reader.threads) {
        (*thread)->seen_alive = context.clock.now;
        thread_reader_sum(*thread);
        thread_reader_end(*thread);
    }
    call_reader_free(&reader);
    munmap(memory, size);
}
