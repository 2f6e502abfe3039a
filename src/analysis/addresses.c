#include "analysis/addresses.h"

struct placement {
    module_id module;
    uint32_t older; /* the position of the module's one before it, plus one; or 0 */
    uint64_t module_address, size, start;
};

struct mapped_process {
    VECTOR(struct placement) placements;
    struct hash_index newest; /* by module */
    uint64_t thread_count;    /* 0 if it began before the recording */
    size_t inherited;
    bool has_ended;
};

bool check_live_mappings(size_t count, struct error *error)
{
    return count <= LIVE_MAPPINGS_MAX ||
           fail(error, "No machine has so many. Check that the file is not damaged.",
                "the processes have more than %d mappings at once", LIVE_MAPPINGS_MAX);
}

static void clear_mappings(struct address_book *book, struct mapped_process *process)
{
    vector_free(&process->placements);
    hash_index_free(&process->newest);
    book->inherited -= process->inherited;
    process->inherited = 0;
}

void address_book_free(struct address_book *book)
{
    map_for_each (entry, &book->processes)
        clear_mappings(book, entry->value.pointer);
    map_free_with_values(&book->processes);
}

static struct mapped_process *find_process(const struct address_book *book, int32_t pid)
{
    return map_pointer(&book->processes, (uint32_t)pid);
}

static struct mapped_process *process_of(struct address_book *book, int32_t pid)
{
    return map_find_or_add(&book->processes, (uint32_t)pid, sizeof(struct mapped_process));
}

static struct placement *newest_of(const struct mapped_process *process, module_id module)
{
    hash_index_for_each (probe, &process->newest, module)
        if (process->placements.items[probe.row].module == module)
            return &process->placements.items[probe.row];
    return NULL;
}

static void add_mapping(struct mapped_process *process, const struct mapping *mapping)
{
    struct placement added = {mapping->module, 0, mapping->module_address, mapping->size,
                              mapping->start};
    struct placement *newest = newest_of(process, added.module);
    uint32_t position = (uint32_t)process->placements.count;
    /* A library that is loaded again and again must not make the list grow. */
    if (newest && newest->module_address == added.module_address && newest->size <= added.size) {
        added.older = newest->older;
        *newest = added;
        return;
    }
    if (newest) {
        added.older = (uint32_t)(newest - process->placements.items) + 1;
        hash_index_renumber(&process->newest, added.module, added.older - 1, position);
    } else {
        hash_index_add(&process->newest, added.module, position);
    }
    vector_push(&process->placements, added);
}

static void follow_fork(struct address_book *book, int32_t pid, int32_t parent_pid)
{
    struct mapped_process *process = process_of(book, pid);
    if (pid == parent_pid) {
        process->thread_count += process->thread_count > 0;
        return;
    }
    clear_mappings(book, process);
    process->thread_count = 1;
    process->has_ended = false;
    const struct mapped_process *parent = find_process(book, parent_pid);
    if (parent) {
        vector_splice(&process->placements, 0, 0, parent->placements.items,
                      parent->placements.count);
        process->newest = hash_index_copy(&parent->newest);
    }
    process->inherited = process->placements.count;
    book->inherited += process->inherited;
}

static void follow_exit(struct address_book *book, int32_t pid)
{
    struct mapped_process *process = find_process(book, pid);
    if (!process || !process->thread_count || --process->thread_count)
        return;
    int32_t *slot = &book->ended[book->ended_count++ % ENDED_PROCESSES_KEPT];
    struct mapped_process *oldest = find_process(book, *slot);
    if (oldest && oldest != process && oldest->has_ended) {
        map_remove(&book->processes, (uint32_t)*slot);
        clear_mappings(book, oldest);
        free(oldest);
    }
    *slot = pid;
    process->has_ended = true;
}

bool address_book_follow(struct address_book *book, const struct profile *profile,
                         const struct event *event, struct error *error)
{
    int32_t pid = process_of_thread(profile, event->thread)->pid;
    if (event->kind == EVENT_MAPPING)
        add_mapping(process_of(book, pid), &event->mapping);
    else if (event->kind == EVENT_FORK)
        follow_fork(book, pid, event->fork.parent_pid);
    else if (event->kind == EVENT_EXEC)
        clear_mappings(book, process_of(book, pid));
    else if (event->kind == EVENT_EXIT)
        follow_exit(book, pid);
    return check_live_mappings(book->inherited, error);
}

/* `newest` is that of the frame before, which is mostly of the same module; or NULL. */
static uint64_t address_in(const struct mapped_process *process, const struct profile *profile,
                           frame_id id, const struct placement **newest)
{
    const struct frame *frame = &profile->frames.items[id];
    if (!frame->module && !frame->address)
        return 0;
    uint64_t address = frame->address + (frame->flags & FRAME_RETURN ? 1 : 0);
    if (!process || frame->kind == CODE_KERNEL || frame->kind == CODE_JIT)
        return address;
    /* A frame that has lost some of its inlined functions to a filter has lost its module too. */
    module_id mapped = frame->module || !frame->location_count
                           ? frame->module
                           : profile->functions.items[frame->locations[0].function].module;
    if (!*newest || (*newest)->module != mapped)
        *newest = newest_of(process, mapped);
    const struct placement *placement = *newest;
    while (placement && frame->address - placement->module_address >= placement->size)
        placement = placement->older ? &process->placements.items[placement->older - 1] : NULL;
    return placement ? address - placement->module_address + placement->start : address;
}

void addresses_of_stack(const struct address_book *book, const struct profile *profile, int32_t pid,
                        stack_id stack, address_list *addresses)
{
    const struct mapped_process *process = find_process(book, pid);
    const struct placement *newest = NULL;
    addresses->count = 0;
    for (; stack; stack = profile->stacks.items[stack].caller) {
        uint64_t address =
            address_in(process, profile, profile->stacks.items[stack].frame, &newest);
        if (address)
            vector_push(addresses, address);
    }
}
