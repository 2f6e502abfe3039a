#include "analysis/addresses.h"

#include <string.h>

struct placement {
    uint64_t module;
    uint64_t module_address, size, start;
};

struct mapped_process {
    VECTOR(struct placement) placements; /* by module, and within one from old to new */
    uint64_t thread_count;               /* 0 if it began before the recording */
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

static void add_mapping(struct mapped_process *process, const struct mapping *mapping)
{
    struct placement added = {mapping->module, mapping->module_address, mapping->size,
                              mapping->start};
    size_t place = vector_count_up_to(&process->placements, module, added.module);
    struct placement *items = process->placements.items;
    /* A library that is loaded again and again must not make the list grow. */
    if (place && items[place - 1].module == added.module &&
        items[place - 1].module_address == added.module_address &&
        items[place - 1].size <= added.size) {
        items[place - 1] = added;
        return;
    }
    vector_push(&process->placements, added);
    items = process->placements.items;
    memmove(items + place + 1, items + place,
            (process->placements.count - 1 - place) * sizeof *items);
    items[place] = added;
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
    if (parent)
        vector_for_each (placement, &parent->placements)
            vector_push(&process->placements, *placement);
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

static uint64_t address_in(const struct mapped_process *process, const struct profile *profile,
                           frame_id id)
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
    for (size_t i = vector_count_up_to(&process->placements, module, mapped); i-- > 0;) {
        const struct placement *placement = &process->placements.items[i];
        if (placement->module != mapped)
            break;
        if (frame->address - placement->module_address < placement->size)
            return address - placement->module_address + placement->start;
    }
    return address;
}

void addresses_of_stack(const struct address_book *book, const struct profile *profile, int32_t pid,
                        stack_id stack, address_list *addresses)
{
    const struct mapped_process *process = find_process(book, pid);
    addresses->count = 0;
    for (; stack; stack = profile->stacks.items[stack].caller) {
        uint64_t address = address_in(process, profile, profile->stacks.items[stack].frame);
        if (address)
            vector_push(addresses, address);
    }
}
