#include "sources/ptrace/stack/python_owners.h"

#include "abi/host.h"
#include "abi/python_walk_state.h"

enum {
    /* A forged list must not hold us. */
    LINKS_MAX = 16384,
    DESCRIPTOR_SIZE_MAX = 4096,
};

ABI_INLINE bool host_read(void *host, void *copy, uint32_t size, uint64_t address)
{
    return read_task_memory(((const struct subject *)host)->id.tid, copy, size, address) == size;
}

/* Both lists have the newest first. */
static void read_owners(struct python_owners *owners, struct subject *subject)
{
    const struct python_process *python = &subject->python.process;
    const struct python_layout *layout = &python->layout;
    owners->by_id.count = 0;
    owners->oldest = (struct python_owner){0};
    uint64_t interpreter = host_pointer(subject, python->runtime + layout->runtime_interpreters);
    uint64_t state = 0;
    for (int links = 0; links < LINKS_MAX && (state || interpreter); links++) {
        uintptr_t fields[PYTHON_FIELDS_SIZE / PYTHON_WORD];
        if (!state) {
            state = host_pointer(subject, interpreter + layout->interpreter_threads);
            interpreter = host_pointer(subject, interpreter + layout->interpreter_next);
        } else if (host_read(subject, fields, layout->thread_id + PYTHON_WORD, state)) {
            owners->oldest = (struct python_owner){fields[layout->thread_id / PYTHON_WORD], state};
            vector_push(&owners->by_id, owners->oldest);
            state = fields[layout->thread_next / PYTHON_WORD];
        } else {
            state = 0;
        }
    }
    vector_sort_by(&owners->by_id, thread_id);
}

/* The id is the address of the descriptor. */
static struct python_owner find_by_descriptor(const struct python_owners *owners, uint64_t inside)
{
    size_t after = vector_count_up_to(&owners->by_id, thread_id, inside);
    return after && inside - owners->by_id.items[after - 1].thread_id < DESCRIPTOR_SIZE_MAX
               ? owners->by_id.items[after - 1]
               : (struct python_owner){0};
}

/*
 * With musl. A descriptor lies just above its thread's stack, except the main thread's. A wrong
 * guess does no harm, since frames are shown only where they fit the native stack.
 */
static struct python_owner guess_by_stack(const struct python_owners *owners,
                                          const struct subject *subject, uint64_t stack_pointer)
{
    size_t next = vector_count_up_to(&owners->by_id, thread_id, stack_pointer);
    if (next < owners->by_id.count)
        return owners->by_id.items[next];
    return subject->id.tid == subject->id.pid ? owners->oldest : (struct python_owner){0};
}

void python_owners_identify(struct python_owners *owners, struct subject *subject,
                            uint64_t stack_pointer, uint64_t now)
{
    if (owners->read_at != now)
        read_owners(owners, subject);
    owners->read_at = now;
    struct python_owner owner = subject->descriptor
                                    ? find_by_descriptor(owners, subject->descriptor)
                                    : guess_by_stack(owners, subject, stack_pointer);
    subject->python_id = owner.thread_id;
    /* The walker checks it, and is spared a search of all states for each of many threads. */
    if (subject->python_cache.thread_id != owner.thread_id)
        subject->python_cache =
            (struct python_thread_cache){.runtime = subject->python.process.runtime,
                                         .thread_id = owner.thread_id,
                                         .states = {owner.state},
                                         .state_count = 1};
}
