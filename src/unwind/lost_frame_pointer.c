#include "unwind/lost_frame_pointer.h"

#include "unwind/step.h"

enum {
    SEARCH_WORDS_MAX = 32768,
    /* Each costs an unwinding. */
    TRIALS_MAX = 256,
};

struct search {
    struct unwinder *unwinder;
    struct registers registers;
    size_t limit;
    struct native_frame stuck; /* the frame that could not be left */
    size_t depth;              /* its position */
    enum gap gap;              /* of the latest trial */
};

/* What the call before a return address says of its being the stuck frame's. */
enum evidence {
    NO_RETURN_ADDRESS,
    CALLS_ANOTHER, /* which may yet have jumped to it */
    CALLS_UNKNOWN,
    CALLS_IT,
};

static enum evidence examine_record(const struct search *search, uint64_t record)
{
    const struct unwinder *unwinder = search->unwinder;
    unsigned word_size = unwinder->architecture->word_size;
    struct position caller = {.is_return = true};
    if (!stack_read(unwinder->memory, record + word_size, word_size, &caller.registers.pc) ||
        !locate_position(unwinder, &caller) || (caller.site && !caller.site->can_be_returned_to))
        return NO_RETURN_ADDRESS;
    const struct code_region *region = &caller.region;
    uint64_t callee =
        caller.site ? unwind_table_callee(region->table, caller.registers.pc - region->bias) : 0;
    if (!callee)
        return CALLS_UNKNOWN;
    return region->image == search->stuck.image && callee == search->stuck.function_start
               ? CALLS_IT
               : CALLS_ANOTHER;
}

/* True if the same frames come again, and then more. */
static bool try_record(struct search *search, uint64_t record)
{
    struct unwinder *unwinder = search->unwinder;
    register_set(&search->registers, unwinder->architecture->frame_pointer, record);
    search->gap = unwind(unwinder, &search->registers, search->limit);
    return unwinder->frames.count > search->depth + 1 &&
           unwinder->frames.items[search->depth].address == search->stuck.address &&
           unwinder->frames.items[search->depth].stack_low == search->stuck.stack_low;
}

static bool find_by_size(struct search *search)
{
    const struct native_frame *stuck = &search->stuck;
    struct code_region region;
    struct code_finder *finder = search->unwinder->finder;
    if (!finder->find(finder, stuck->address + stuck->bias, &region) || !region.table)
        return false;
    uint32_t size = unwind_table_linked_frame_size(region.table, stuck->address);
    uint64_t record =
        stuck->stack_low + size - 2 * (uint64_t)search->unwinder->architecture->word_size;
    return size && examine_record(search, record) != NO_RETURN_ADDRESS &&
           try_record(search, record);
}

/*
 * A record that was left behind can lead to the root too. So one that follows a call of some other
 * function is passed over. But it may have been the true one, and then all that lie above it would
 * drop frames, so after that only a call of the very function is believed.
 */
static bool find_by_search(struct search *search)
{
    uint64_t word_size = search->unwinder->architecture->word_size;
    bool has_passed_one = false;
    uint64_t record = search->stuck.stack_low;
    for (int words = 0, trials = 0; words < SEARCH_WORDS_MAX && trials < TRIALS_MAX;
         words++, record += word_size) {
        uint64_t word;
        if (!stack_read(search->unwinder->memory, record, word_size, &word))
            break;
        enum evidence evidence = examine_record(search, record);
        if (evidence == NO_RETURN_ADDRESS || (evidence == CALLS_ANOTHER && has_passed_one))
            continue;
        trials++;
        if (!try_record(search, record) || search->gap != GAP_NONE)
            continue;
        if (evidence != CALLS_ANOTHER)
            return evidence == CALLS_IT || !has_passed_one;
        has_passed_one = true;
    }
    return false;
}

enum gap unwind_with_any_frame_pointer(struct unwinder *unwinder, const struct registers *registers,
                                       size_t limit)
{
    enum gap gap = unwind(unwinder, registers, limit);
    uint64_t known;
    if ((gap != GAP_BAD_FRAME && gap != GAP_NO_RULES) ||
        register_get(registers, unwinder->architecture->frame_pointer, &known))
        return gap;
    struct search search = {.unwinder = unwinder,
                            .registers = *registers,
                            .limit = limit,
                            .stuck = *vector_last(&unwinder->frames),
                            .depth = unwinder->frames.count - 1};
    if (find_by_size(&search) || find_by_search(&search))
        return search.gap;
    unwind(unwinder, registers, limit);
    return GAP_NO_RULES;
}
