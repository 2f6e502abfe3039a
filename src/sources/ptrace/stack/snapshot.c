#include "sources/ptrace/stack/snapshot.h"

#include "abi/goroutine.h"
#include "abi/python_walk.h"
#include "process/page_cache.h"

enum {
    /* A top that is farther away belongs to another stack. */
    STACK_SIZE_MAX = 64 << 20,
};

struct snapshot {
    struct capture capture;
    uint32_t stamp;
    struct mapping_list list;
    uint8_t stacks[CAPTURE_STACK_COPIES][CAPTURE_STACK_MAX + CAPTURE_RED_ZONE];

    struct page_cache memory;
    struct python_walk walk;
    uint64_t sent_keys[PYTHON_SENT_KEYS];
    struct buffer codes; /* records that the resolver has yet to get, each after its size */
};

struct snapshot *snapshot_new(void)
{
    return allocate(1, sizeof(struct snapshot));
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    buffer_free(&snapshot->codes);
    mapping_list_free(&snapshot->list);
    free(snapshot);
}

ABI_INLINE bool host_read(void *host, void *copy, uint32_t size, uint64_t address)
{
    return page_cache_read(&((struct snapshot *)host)->memory, copy, size, address);
}

ABI_INLINE bool python_host_send_code(void *host, struct python_code_record *record, uint64_t size)
{
    struct buffer *codes = &((struct snapshot *)host)->codes;
    buffer_add_uleb(codes, size);
    buffer_add(codes, record, size);
    return true;
}

ABI_INLINE uint64_t *python_host_sent_keys(void *host)
{
    return ((struct snapshot *)host)->sent_keys;
}

static struct cursor copy_range(const struct snapshot *snapshot, struct capture_stack_copy range,
                                uint8_t *bytes)
{
    struct cursor copy = cursor_over(
        bytes, read_task_memory(snapshot->memory.tid, bytes, range.size, range.address));
    copy.origin = range.address;
    return copy;
}

static struct cursor copy_stack(struct snapshot *snapshot, const struct subject *subject,
                                uint64_t pointer, uint8_t *bytes)
{
    uint64_t distance =
        distance_to_stack_top(pointer, subject->main_stack_top, subject->descriptor);
    return copy_range(
        snapshot,
        stack_copy_from(pointer, distance <= STACK_SIZE_MAX ? distance : UNKNOWN_STACK_COPY),
        bytes);
}

/*
 * Nothing outside a thread tells where its alternate signal stack is. But a signal frame describes
 * the stack that it lies on: a null link, the start, flags and the size.
 */
static uint64_t find_interrupted_stack(struct snapshot *snapshot, struct cursor copy)
{
    uintptr_t words[4];
    for (size_t offset = 0; offset + sizeof words <= copy.size; offset += sizeof *words) {
        memcpy(words, copy.bytes + offset, sizeof words);
        uint64_t start = words[1];
        uint64_t size = words[3];
        if (words[0] || size > STACK_SIZE_MAX || copy.origin + CAPTURE_RED_ZONE < start ||
            copy.origin + offset - start >= size)
            continue;
        uint64_t pointer = interrupted_stack_pointer(snapshot, start + size);
        return pointer - start >= size ? pointer : 0;
    }
    return 0;
}

static void walk_python(struct snapshot *snapshot, struct subject *subject)
{
    struct python_walk *walk = &snapshot->walk;
    struct capture *capture = &snapshot->capture;
    walk->process = subject->python.process;
    walk->cache = subject->python_cache;
    walk->key_salt = subject->python.code_generation;
    memcpy(walk->hints, capture->registers.value, sizeof walk->hints);
    python_walk_begin(walk, snapshot, subject->python_id);
    for (int i = 0; i < PYTHON_STEPS_MAX && python_walk_step(walk, snapshot); i++)
        ;
    subject->python_cache = walk->cache;

    struct capture_record report = {0};
    python_walk_report(walk, &report);
    capture->section = python_section(&report, walk->entries);
    if (subject->inspector)
        subject->inspector->inspect(subject->inspector, subject);
}

/* No code on the stack of a thread that stands still can be unloaded. A moment later, it can. */
static void note_libraries(struct snapshot *snapshot, const struct subject *subject)
{
    snapshot->stamp = loader_read_stamp(&subject->loader, subject->id.tid);
    bool has_ever_unloaded = loader_has_unloaded(snapshot->stamp, loader_stamp(0, 0));
    if (snapshot->stamp && snapshot->stamp != subject->listed_stamp && has_ever_unloaded &&
        subject->may_list)
        procfs_read_mappings(subject->id.pid, subject->id.tid, &snapshot->list);
}

bool snapshot_take(struct snapshot *snapshot, struct subject *subject,
                   const struct registers *registers, uint32_t flags)
{
    const struct architecture *architecture = architecture_of_host();
    struct capture *capture = &snapshot->capture;
    *capture = (struct capture){.architecture = architecture,
                                .flags = flags,
                                .registers = *registers,
                                .memory.word_size = architecture->word_size};
    snapshot->stamp = 0;
    mapping_list_free(&snapshot->list);
    if (flags != CAPTURE_HAS_USER)
        return true;
    note_libraries(snapshot, subject);
    page_cache_reset(&snapshot->memory, subject->id.tid);

    struct cursor *copies = capture->memory.copies;
    uint64_t pointer = registers->value[architecture->stack_pointer];
    struct capture_stack_copy of_go[CAPTURE_STACK_COPIES] = {0};
    if (plan_goroutine_copies(snapshot, pointer, subject->main_stack_top, subject->descriptor,
                              of_go)) {
        for (size_t i = 0; i < CAPTURE_STACK_COPIES; i++)
            copies[i] = copy_range(snapshot, of_go[i], snapshot->stacks[i]);
        return copies[0].size;
    }
    copies[0] = copy_stack(snapshot, subject, pointer, snapshot->stacks[0]);
    if (!copies[0].size)
        return false;
    uint64_t interrupted = find_interrupted_stack(snapshot, copies[0]);
    if (interrupted)
        copies[1] = copy_stack(snapshot, subject, interrupted, snapshot->stacks[1]);
    if (subject->python.process.runtime && subject->python_id)
        walk_python(snapshot, subject);
    return true;
}

const struct mapping_list *snapshot_mappings(const struct snapshot *snapshot, uint32_t *stamp)
{
    *stamp = snapshot->stamp;
    return snapshot->list.mappings.count ? &snapshot->list : NULL;
}

void snapshot_mark_as_interrupted(struct snapshot *snapshot, bool was_interrupted)
{
    snapshot->capture.is_from_timer = was_interrupted;
}

stack_id snapshot_resolve(struct snapshot *snapshot, struct resolver *resolver,
                          const struct moment *moment, bool doubts_libraries)
{
    struct cursor codes = cursor_over(snapshot->codes.bytes, snapshot->codes.size);
    while (cursor_remaining(&codes))
        resolver_runtime_record(resolver, &python_runtime,
                                cursor_slice(&codes, cursor_uleb(&codes)));
    snapshot->codes.size = 0;
    snapshot->capture.moment = *moment;
    snapshot->capture.doubts_libraries = doubts_libraries;
    return resolver_stack(resolver, &snapshot->capture);
}
