#include "unwind/arm/exception_index.h"

#include "unwind/arm/a32.h"

enum {
    ROW_SIZE = 8,
    CANNOT_UNWIND = 1,
    OPERATIONS_SIZE_MAX = 3 + 4 * UINT8_MAX,
    FINISH = 0xb0,
};

/* A place, given by 31 bits of distance from the word that has them. */
static uint64_t read_place(struct cursor *cursor)
{
    uint64_t own = cursor_offset(cursor);
    return own + (uint64_t)(int64_t)signed_bits_of(cursor_u32(cursor), 0, 31);
}

/* The second word of the last row that starts at the address or before it. */
static struct cursor find_row(const struct exception_index *index, uint64_t address)
{
    size_t low = 0;
    for (size_t high = index->rows.size / ROW_SIZE; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct cursor row = cursor_at(&index->rows, (uint64_t)middle * ROW_SIZE);
        if (without_thumb_bit(read_place(&row)) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return cursor_at(&index->rows, (uint64_t)low * ROW_SIZE - 4);
}

/* Operations fill each word from its highest byte. Returns their size, or 0. */
static size_t read_operations(struct cursor entry, uint8_t operations[OPERATIONS_SIZE_MAX])
{
    uint32_t word = cursor_u32(&entry);
    unsigned in_first = 3;
    unsigned more_words = 0;
    if (!(word >> 31)) {
        /* The entry names a personality routine. Those of GCC and LLVM are followed by this. */
        word = cursor_u32(&entry);
        more_words = word >> 24;
    } else if (word >> 24 == 0x81 || word >> 24 == 0x82) {
        in_first = 2;
        more_words = bits_of(word, 16, 8);
    } else if (word >> 24 != 0x80) {
        return 0;
    }
    size_t size = 0;
    for (unsigned count = in_first;; count = 4, word = cursor_u32(&entry)) {
        while (count--)
            operations[size++] = (uint8_t)(word >> 8 * count);
        if (!more_words--)
            return entry.failed ? 0 : size;
    }
}

/* `rules->cfa` is the virtual stack pointer, which ends as the caller's. */
static bool pop(struct rule_set *rules, uint32_t registers)
{
    struct rule *stack = &rules->cfa;
    for (unsigned number = 0; number <= A32_PROGRAM_COUNTER; number++) {
        if (registers >> number & 1) {
            rules->registers[number] = rule_of(RULE_STORED, stack->base, stack->offset);
            stack->offset += 4;
        }
    }
    if (registers >> A32_STACK_POINTER & 1)
        *stack = rules->registers[A32_STACK_POINTER];
    if (registers >> A32_PROGRAM_COUNTER & 1)
        rules->return_register = A32_PROGRAM_COUNTER;
    return registers;
}

/* A register that has been popped no longer has the value that the rules could refer to. */
static bool take_stack_from(struct rule_set *rules, unsigned number)
{
    struct rule popped = rules->registers[number];
    rules->cfa = popped.kind == RULE_SAME ? rule_of(RULE_VALUE, number, 0) : popped;
    return number != A32_STACK_POINTER && number != A32_PROGRAM_COUNTER;
}

/* The bytes that the registers of a coprocessor take, or 0 for another operation. */
static int64_t size_of_vectors(unsigned operation, struct cursor *code)
{
    /* FSTMFDX, which has a spare word, is 0xb3 and 0xb8 to 0xbf. */
    int64_t spare = operation < 0xc0 ? 4 : 0;
    if (operation == 0xb3 || operation == 0xc6 || operation == 0xc8 || operation == 0xc9)
        return 8 * ((cursor_u8(code) & 0xf) + INT64_C(1)) + spare;
    if (operation == 0xc7)
        return INT64_C(4) * __builtin_popcount(cursor_u8(code));
    if ((operation >= 0xb8 && operation <= 0xc5) || (operation >= 0xd0 && operation <= 0xd7))
        return 8 * ((operation & 7) + INT64_C(1)) + spare;
    return 0;
}

static bool execute(unsigned operation, struct cursor *code, struct rule_set *rules)
{
    int64_t distance = 4 * ((operation & 0x3f) + INT64_C(1));
    switch (operation) {
    case 0x00 ... 0x3f:
        break;
    case 0x40 ... 0x7f:
        distance = -distance;
        break;
    case 0x80 ... 0x8f:
        return pop(rules, ((operation & 0xf) << 8 | cursor_u8(code)) << 4);
    case 0x90 ... 0x9f:
        return take_stack_from(rules, operation & 0xf);
    case 0xa0 ... 0xaf:
        return pop(rules, ((2U << (operation & 7)) - 1) << 4 | bits_of(operation, 3, 1)
                                                                   << A32_LINK);
    case 0xb1: {
        unsigned registers = cursor_u8(code);
        return registers <= 0xf && pop(rules, registers);
    }
    case 0xb2:
        distance = 0x204 + 4 * (int64_t)(uint32_t)cursor_uleb(code);
        break;
    default:
        distance = size_of_vectors(operation, code);
    }
    rules->cfa.offset += distance;
    return distance;
}

static bool run(struct cursor code, struct rule_set *rules)
{
    *rules = (struct rule_set){.cfa = rule_of(RULE_VALUE, A32_STACK_POINTER, 0),
                               .return_register = A32_LINK};
    while (cursor_remaining(&code)) {
        unsigned operation = cursor_u8(&code);
        if (operation == FINISH)
            break;
        if (rules->cfa.kind != RULE_VALUE || !execute(operation, &code, rules))
            return false;
    }
    return !code.failed;
}

bool exception_index_rules(const struct exception_index *index, uint64_t address,
                           struct rule_set *rules)
{
    struct cursor row = find_row(index, address);
    struct cursor entry = cursor_slice(&row, 4);
    struct cursor ahead = entry;
    uint32_t word = cursor_u32(&ahead);
    if (ahead.failed || word == CANNOT_UNWIND)
        return false;
    if (!(word >> 31))
        entry = cursor_at(&index->segment, read_place(&entry) - index->segment.origin);
    uint8_t operations[OPERATIONS_SIZE_MAX];
    size_t size = read_operations(entry, operations);
    struct rule_set described;
    if (!size || !run(cursor_over(operations, size), &described))
        return false;
    described.function_start = rules->function_start;
    *rules = described;
    return true;
}
