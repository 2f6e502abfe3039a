#include "sources/probes/code/entry.h"

enum {
    PASSED_MAX = 24,
    STACK_CHANGE_MAX = 30000,
    /* Go's check of the stack, and the call that it leads to, which saves every argument. */
    GUARD_LENGTH_MAX = 8,
    GROWTH_LENGTH_MAX = 96,
};

/* Where the code at `address` jumps back to the function's start after a call; or 0. */
static uint64_t find_restart(struct cursor code, uint64_t address, uint64_t start)
{
    bool has_called = false;
    for (int i = 0; i < GROWTH_LENGTH_MAX; i++) {
        struct probe_instruction instruction = probe_instruction_at(code, address);
        has_called |= instruction.flow == GOES_TO_CALLEE;
        if (!instruction.size || instruction.flow > GOES_TO_CALLEE)
            return has_called && instruction.flow == GOES_AWAY && instruction.target == start
                       ? address
                       : 0;
        address += instruction.size;
    }
    return 0;
}

/* A Go function whose stack is too small has it grown, and then starts again. */
static uint64_t skip_stack_guard(struct cursor code, uint64_t start, uint64_t *restart)
{
    uint64_t after = start;
    uint64_t address = start;
    for (int i = 0; i < GUARD_LENGTH_MAX; i++) {
        struct probe_instruction instruction = probe_instruction_at(code, address);
        address += instruction.size;
        if (instruction.flow == GOES_ON && !instruction.stack_change)
            continue;
        uint64_t found =
            instruction.flow == GOES_EITHER_WAY ? find_restart(code, instruction.target, start) : 0;
        if (!found)
            break;
        *restart = found;
        after = address;
    }
    return after;
}

/* The first instruction that the kernel emulates, or else the first that takes a probe at all. */
static struct landing choose(struct cursor code, uint64_t address, uint64_t limit, unsigned flags,
                             bool is_entry)
{
    struct landing first = {0};
    int32_t change = 0;
    for (int i = 0; i < PASSED_MAX && address < limit && abs(change) < STACK_CHANGE_MAX; i++) {
        struct probe_instruction instruction = probe_instruction_at(code, address);
        struct landing landing = {instruction, change, false};
        if (instruction.takes_probe &&
            !(instruction.flow == GOES_TO_CALLEE && flags & LANDING_AVOIDS_CALLS)) {
            if (instruction.flow == GOES_BACK ? is_entry : instruction.is_emulated)
                return landing;
            first = first.instruction.size ? first : landing;
        }
        if (!instruction.is_padding && !(instruction.can_be_passed && flags & LANDING_MAY_MOVE))
            break;
        if ((is_entry && instruction.sets_frame_pointer) ||
            __builtin_add_overflow(change, instruction.stack_change, &change))
            break;
        address += instruction.size;
    }
    return first;
}

/* Assembly code enters its neighbours sideways, and a table can lead to any label. */
static uint64_t first_side_entrance(struct code_file *file, struct address_range function,
                                    uint64_t begin, uint64_t site)
{
    struct cursor code = code_file_segment(file, begin);
    for (uint64_t address = begin; address < site;) {
        address += probe_instruction_at(code, address).size;
        if (code_file_may_be_entered(file, function, address))
            return address;
    }
    return UINT64_MAX;
}

struct landing landing_of_entry(struct code_file *file, struct address_range function,
                                const probe_instruction_list *body, unsigned flags)
{
    struct cursor code = code_file_segment(file, function.start);
    uint64_t restart = 0;
    uint64_t begin = code_file_is_go(file, function.start)
                         ? skip_stack_guard(code, function.start, &restart)
                         : function.start;
    uint64_t limit = max_u64(function.end, begin + 1);
    bool loops = false;
    bool has_calls = false;
    bool has_tables = !body->count;
    vector_for_each (instruction, body) {
        has_calls |= instruction->flow == GOES_TO_CALLEE;
        if (instruction->flow != GOES_AWAY && instruction->flow != GOES_EITHER_WAY)
            continue;
        has_tables |= !instruction->target && range_holds(function, instruction->address) &&
                      instruction->address != vector_last(body)->address;
        if (instruction->target > begin)
            limit = min_u64(limit, instruction->target);
        else if (instruction->target >= function.start && instruction->address != restart)
            loops = true;
    }
    struct landing landing =
        choose(code, begin, limit, has_tables ? flags & ~LANDING_MAY_MOVE : flags, true);
    if (!has_calls && landing.instruction.size) {
        limit = first_side_entrance(file, function, begin, landing.instruction.address);
        if (limit != UINT64_MAX)
            landing = choose(code, begin, limit, flags, true);
    }
    landing.is_in_loop = loops;
    return landing;
}

/* Other ways to that instruction do no harm, since no open call has their frame and address. */
struct landing landing_of_return_site(const struct code_file *file, uint64_t address,
                                      unsigned flags)
{
    struct address_range caller = code_file_range_at(file, address - 1);
    if (caller.end == address)
        return (struct landing){0};
    return choose(code_file_segment(file, address), address, caller.end ?: address + 1,
                  flags | LANDING_MAY_MOVE, false);
}
