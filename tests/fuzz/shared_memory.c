/* The memory that a target shares with us, and may scribble on. */
#include "fuzz.h"

#include "base/system.h"
#include "sources/capture_record.h"
#include "sources/heap/heap_process.h"

#include <sys/mman.h>

enum {
    CODE_ADDRESS = 0x10000,
};

static bool ignore_event(struct sink *sink __attribute__((unused)),
                         const struct event *event __attribute__((unused)),
                         struct error *error __attribute__((unused)))
{
    return true;
}

static struct kernel_symbol name_nothing(struct recorded_machine *machine __attribute__((unused)),
                                         uint64_t address __attribute__((unused)))
{
    return (struct kernel_symbol){.module = ""};
}

struct resolver *made_up_resolver(struct profile *profile, struct sink *sink)
{
    static struct recorded_machine machine = {.name_kernel_address = name_nothing};
    struct resolver *resolver = resolver_new(
        profile, sink,
        &(struct resolver_options){.architecture = architecture_of_host(), .recorded = &machine});
    struct moment moment = {.pid = MADE_UP_PID, .tid = MADE_UP_PID};
    struct memory_mapping mapping = {MADE_UP_PID, MADE_UP_PID, CODE_ADDRESS,  0x2000,
                                     0,           VDSO_PATH,   .build_id = ""};
    struct mapped_file file = {.binary = own_vdso()};
    resolver_rename(resolver, &moment, "target", true);
    resolver_map_file(resolver, &moment, &mapping, file);
    binary_release(file.binary);
    return resolver;
}

/* The input is a series of records, each after 16 bits of size. Only their seals are put right. */
static void fill_ring(struct agent_memory *memory, struct cursor bytes)
{
    enum {
        UNIT = sizeof(struct agent_record)
    };
    for (uint64_t position = 0; cursor_remaining(&bytes);) {
        size_t stated = cursor_u16(&bytes);
        struct cursor body = cursor_slice(&bytes, min_u64(stated, cursor_remaining(&bytes)));
        if (body.failed)
            return;
        struct agent_record *record = (struct agent_record *)(memory->ring + position);
        record->seal = position + 1;
        record->size = (uint32_t)((stated + UNIT - 1) / UNIT + 1) * UNIT;
        record->libraries = 1;
        memcpy(record + 1, body.bytes, body.size);
        position += record->size;
    }
}

/* As the signal sampler would, or else the heap's source. */
static void take(struct agent_link *link, struct cursor record)
{
    struct capture capture;
    if (record_kind(record) != RECORD_CAPTURE)
        heap_process_take(link->heap, record);
    else if (agent_link_read_capture(link, record, &capture))
        agent_link_stack(link, &capture);
}

void fuzz_ring(struct cursor bytes)
{
    struct heap_memory *memory =
        mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    fill_ring(&memory->agent, bytes);
    memory->exited_at = SECOND;
    CLEANUP(profile_free_indirect) struct profile *profile = profile_new();
    struct agent_context context = {
        .take = take,
        .resolver = made_up_resolver(profile, &(struct sink){ignore_event}),
        .profile = profile,
        .type = profile_add_type(profile, &(struct event_type){.name = "cpu-clock"}),
        .now = SECOND,
    };
    struct agent_link *link =
        agent_link_new(&context, &(struct agent_arrival){.pid = MADE_UP_PID,
                                                         .memory = &memory->agent,
                                                         .memory_size = sizeof *memory,
                                                         .maps = -1});
    struct heap_context heap = {0};
    link->heap = heap_process_new(&heap, link);
    link->has_ended = true;
    for (uint64_t time; link->queue.peek(&link->queue, &time);)
        link->queue.consume(&link->queue);
    heap_process_free(link->heap);
    vector_free(&heap.free_ids);
    agent_link_free(link);
    resolver_free(context.resolver);
    buffer_free(&context.record);
}
