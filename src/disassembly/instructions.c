#include "disassembly/instructions.h"

#include "disassembly/decoders.h"
#include "unwind/arm/instruction.h"

#include <elf.h>

enum byte_mark {
    MARK_DATA = 1,
    MARK_START = 2,
};

enum {
    TABLE_BRANCH = 0xe8df,      /* the first half of Thumb's tbb and tbh */
    USUAL_INSTRUCTION_SIZE = 3, /* on the low side */
};

struct sweep {
    enum code_encoding encoding;
    struct cursor code;
    uint8_t *marks; /* by offset */
};

static void mark(const struct sweep *sweep, uint64_t address, uint64_t size, enum byte_mark bit)
{
    uint64_t offset = address - sweep->code.origin;
    for (uint64_t i = 0; i < size && offset + i < sweep->code.size; i++)
        sweep->marks[offset + i] |= bit;
}

/* From the `cmp` with a small constant that guards a table's index. UINT32_MAX if there is none. */
static uint64_t count_cases(const struct sweep *sweep, uint64_t address, uint32_t index)
{
    for (uint64_t distance = 4; distance <= 8; distance += 2) {
        struct cursor guard = code_at(sweep->code, address - distance);
        uint32_t first = cursor_u16(&guard);
        uint32_t second = cursor_u16(&guard);
        if (index < 8 && first >> 8 == (0x28 | index))
            return (first & 0xff) + 1;
        if (first == (0xf1b0 | index) && second >> 8 == 0x0f)
            return (second & 0xff) + 1;
    }
    return UINT32_MAX;
}

/* The table follows its instruction, and ends before the first of the cases begins. */
static void mark_branch_table(const struct sweep *sweep, uint64_t address)
{
    struct cursor table = code_at(sweep->code, address);
    if (cursor_u16(&table) != TABLE_BRANCH)
        return;
    uint32_t second = cursor_u16(&table);
    size_t width = 1 + bits_of(second, 4, 1);
    uint64_t start = cursor_offset(&table);
    uint64_t size = min_u64(cursor_remaining(&table),
                            width * count_cases(sweep, address, bits_of(second, 0, 4)));
    uint64_t taken = 0;
    for (; taken < size; taken += width) {
        uint64_t distance = 2 * cursor_unsigned(&table, width);
        if (distance > taken)
            size = min_u64(size, distance);
        else if (width == 2 || taken % 2 == 0) /* or else it is the padding at the end */
            break;
    }
    mark(sweep, start, taken, MARK_DATA);
}

/* Its words are addresses of cases, or distances to them. No usual instruction looks like either.
 */
static void mark_word_table(const struct sweep *sweep, uint64_t start)
{
    for (uint64_t at = start; at - sweep->code.origin < sweep->code.size; at += 4) {
        uint32_t word = word_at(sweep->code, at);
        uint32_t origin = (uint32_t)sweep->code.origin;
        bool is_case =
            word - origin < sweep->code.size || (uint32_t)start + word - origin < sweep->code.size;
        if (!word || !is_case || (at > start && sweep->marks[at - sweep->code.origin] & MARK_DATA))
            return;
        mark(sweep, at, 4, MARK_DATA);
    }
}

static enum flow flow_on_arm(const struct instruction *decoded)
{
    switch (decoded->control) {
    case CONTROL_CALL:
        return FLOW_CALL;
    case CONTROL_BRANCH:
    case CONTROL_JUMP:
    case CONTROL_SWITCH:
        return decoded->is_conditional ? FLOW_BRANCH : FLOW_JUMP;
    case CONTROL_RETURN:
    case CONTROL_STOP:
        return decoded->is_conditional ? FLOW_BRANCH : FLOW_END;
    default:
        return FLOW_NEXT;
    }
}

static struct machine_instruction decode_arm(const struct sweep *sweep, uint64_t address)
{
    const struct instruction_set *set =
        sweep->encoding == ENCODING_A64 ? &instructions_a64 : &instructions_a32_and_thumb;
    struct instruction decoded =
        set->decode(sweep->code, address | (sweep->encoding == ENCODING_THUMB));
    if (decoded.data_size && !decoded.transfer.count)
        mark_word_table(sweep, decoded.data_address);
    mark(sweep, decoded.data_address, decoded.data_size, MARK_DATA);
    if (decoded.control == CONTROL_SWITCH && sweep->encoding == ENCODING_A32)
        mark_word_table(sweep, address + 8);
    if (decoded.control == CONTROL_SWITCH && sweep->encoding == ENCODING_THUMB)
        mark_branch_table(sweep, address);
    bool is_direct = decoded.control == CONTROL_CALL || decoded.control == CONTROL_BRANCH;
    return (struct machine_instruction){.target = is_direct ? without_thumb_bit(decoded.target) : 0,
                                        .size = decoded.size,
                                        .flow = flow_on_arm(&decoded)};
}

/* Whether an instruction of this size can be at the offset. */
static bool fits(const struct sweep *sweep, size_t offset, size_t size)
{
    if (!size || size > sweep->code.size - offset)
        return false;
    for (size_t i = 1; i < size; i++)
        if (sweep->marks[offset + i] & MARK_START)
            return false;
    return true;
}

static struct machine_instruction data_at(const struct sweep *sweep, size_t offset)
{
    bool is_word = sweep->encoding != ENCODING_X86_64 && (sweep->code.origin + offset) % 4 == 0 &&
                   fits(sweep, offset, 4) &&
                   (sweep->encoding != ENCODING_THUMB || sweep->marks[offset + 2] == MARK_DATA);
    bool is_half = sweep->encoding != ENCODING_X86_64 && fits(sweep, offset, 2);
    return (struct machine_instruction){.size = is_word ? 4 : 1 + is_half, .flow = FLOW_DATA};
}

instruction_list instructions_of(enum code_encoding encoding, struct cursor code,
                                 const address_list *starts)
{
    AUTO_FREE uint8_t *marks = allocate(code.size, 1);
    struct sweep sweep = {encoding, code, marks};
    for (size_t i = 0; starts && i < starts->count; i++)
        mark(&sweep, starts->items[i], 1, MARK_START);
    CLEANUP(x86_decoder_close) struct x86_decoder x86 = {0};
    instruction_list list = {0};
    vector_reserve(&list, code.size / USUAL_INSTRUCTION_SIZE);
    for (size_t offset = 0; offset < code.size; offset += vector_last(&list)->size) {
        struct machine_instruction next = {0};
        if (encoding == ENCODING_X86_64)
            next = x86_decode_next(&x86, cursor_at(&code, offset));
        else if (marks[offset] != MARK_DATA)
            next = decode_arm(&sweep, code.origin + offset);
        if (!fits(&sweep, offset, next.size))
            next = data_at(&sweep, offset);
        next.address = code.origin + offset;
        vector_push(&list, next);
    }
    return list;
}

struct machine_instruction *instruction_around(const instruction_list *list, uint64_t address)
{
    size_t count = vector_count_up_to(list, address, address);
    struct machine_instruction *found = count ? &list->items[count - 1] : NULL;
    return found && address - found->address < found->size ? found : NULL;
}

/* Leaves the only branch to an instruction as its cause. Where there are several, it is an entry.
 */
static bool link_branches(instruction_list *list)
{
    bool has_computed_jump = false;
    vector_for_each (branch, list) {
        has_computed_jump |= branch->is_computed;
        struct machine_instruction *target =
            branch->target ? instruction_around(list, branch->target) : NULL;
        if (!target)
            continue;
        target->is_entry |= target->is_target;
        target->is_target = true;
        target->cause = (uint32_t)(branch - list->items);
    }
    return has_computed_jump;
}

void instructions_link(instruction_list *list)
{
    bool has_computed_jump = link_branches(list);
    bool is_fallen_into = false;
    for (uint32_t i = 0; i < list->count; i++) {
        struct machine_instruction *instruction = &list->items[i];
        bool is_unknown = !i || instruction->is_entry || instruction->repeats ||
                          is_fallen_into == instruction->is_target ||
                          (instruction->is_target && has_computed_jump);
        if (is_unknown)
            instruction->cause = i;
        else if (is_fallen_into)
            instruction->cause = instruction[-1].is_padding || instruction[-1].is_copy
                                     ? instruction[-1].cause
                                     : i - 1;
        bool never_runs = instruction->is_padding && i && !is_fallen_into &&
                          !instruction->is_target && !instruction->is_entry;
        is_fallen_into = !never_runs && instruction->flow != FLOW_JUMP &&
                         instruction->flow != FLOW_END && instruction->flow != FLOW_DATA;
    }
}

/* Both count from the function's start. */
struct cause {
    uint32_t sampled, cause;
};

struct causes causes_of(instruction_list *list)
{
    if (!list->count)
        return (struct causes){0};
    instructions_link(list);
    struct causes causes = {.start = list->items->address};
    vector_reserve(&causes.list, list->count);
    vector_for_each (instruction, list)
        vector_push(
            &causes.list,
            (struct cause){(uint32_t)(instruction->address - causes.start),
                           (uint32_t)(list->items[instruction->cause].address - causes.start)});
    return causes;
}

static int compare_to_sampled(const void *offset, const void *cause)
{
    return compare_u64(*(const uint64_t *)offset, ((const struct cause *)cause)->sampled);
}

uint64_t causes_find(const struct causes *causes, uint64_t address)
{
    uint64_t offset = address - causes->start;
    const struct cause *found = causes->list.count
                                    ? bsearch(&offset, causes->list.items, causes->list.count,
                                              sizeof *found, compare_to_sampled)
                                    : NULL;
    return found ? causes->start + found->cause : address;
}

void causes_free_all(struct map *map)
{
    map_for_each (entry, map)
        vector_free(&((struct causes *)entry->value.pointer)->list);
    map_free_with_values(map);
}

/* An ARM processor may also abandon the slow instruction, so there a sample can be on either. */
bool finds_causes(uint16_t machine)
{
    return HAS_ZYDIS && machine == EM_X86_64;
}

enum code_encoding encoding_of_machine(uint16_t machine)
{
    if (machine == EM_X86_64)
        return ENCODING_X86_64;
    return machine == EM_AARCH64 ? ENCODING_A64 : machine == EM_ARM ? ENCODING_A32 : ENCODING_COUNT;
}
