#include "unwind/arm/a32.h"

enum {
    FIRST_WIDE = 0xe800, /* a half from here on is the first of two */
    PREFETCH_DISTANCE = 4,
    OPERATION_OR = 2, /* without a first operand, it moves */
    OPERATION_ADD = 8,
    OPERATION_SUBTRACT = 13,
};

struct decoding {
    struct cursor rest; /* what follows the instruction */
    uint64_t pc;        /* from which branches count */
    uint64_t literals;  /* from which constants count */
    struct instruction instruction;
};

static void note_address_of_data(struct decoding *decoding, int32_t offset)
{
    decoding->instruction.data_address = decoding->literals + (uint64_t)(int64_t)offset;
    decoding->instruction.data_size = 4;
}

static void decode_low_arithmetic(uint32_t half, struct instruction *instruction)
{
    unsigned low = bits_of(half, 0, 3);
    unsigned high = bits_of(half, 8, 3);
    int32_t small = (int32_t)bits_of(half, 6, 3);
    int32_t byte = (int32_t)(half & 0xff);
    if (half >> 6 == 0) /* movs */
        assign(instruction, low, bits_of(half, 3, 3), 0);
    else if (half >> 10 == 7) /* adds, subs */
        assign(instruction, low, bits_of(half, 3, 3), bits_of(half, 9, 1) ? -small : small);
    else if (half >> 13 == 0)
        clobber(instruction, low);
    else if (half >> 11 == 4) /* movs */
        assign(instruction, high, NO_REGISTER, byte);
    else if (half >> 11 != 5) /* adds, subs; not cmp */
        assign(instruction, high, high, bits_of(half, 11, 1) ? -byte : byte);
}

static void decode_two_registers(uint32_t half, struct decoding *decoding)
{
    const unsigned comparisons = 1 << 8 | 1 << 10 | 1 << 11;
    struct instruction *instruction = &decoding->instruction;
    unsigned target = bits_of(half, 7, 1) << 3 | bits_of(half, 0, 3);
    unsigned source = bits_of(half, 3, 4);
    if (half >> 10 == 0x10 && !(comparisons >> bits_of(half, 6, 4) & 1))
        clobber(instruction, bits_of(half, 0, 3));
    else if (half >> 8 == 0x44)
        assign_sum(instruction, target, target, source, false);
    else if (half >> 8 == 0x46)
        assign(instruction, target, source, 0);
    else if (half >> 7 == 0x8f) /* blx */
        instruction->control = CONTROL_CALL;
    else if (half >> 7 == 0x8e && source == A32_PROGRAM_COUNTER) /* on in A32 */
        branch(instruction, CONTROL_BRANCH, decoding->literals, 0);
    else if (half >> 7 == 0x8e)
        assign(instruction, A32_PROGRAM_COUNTER, source, 0);
}

static void decode_narrow_memory(uint32_t half, struct decoding *decoding)
{
    struct instruction *instruction = &decoding->instruction;
    bool is_store = half >> 12 == 5 ? bits_of(half, 9, 3) < 3 : !bits_of(half, 11, 1);
    if (half >> 12 == 4 || half >> 12 == 9) {
        unsigned base = half >> 12 == 4 ? A32_PROGRAM_COUNTER : A32_STACK_POINTER;
        address_by(instruction, is_store, base, (int32_t)(4 * (half & 0xff)), OFFSET_ONLY);
        transfer(instruction, bits_of(half, 8, 3), true);
        a32_note_literal(instruction, decoding->literals, 4);
    } else {
        address_by(instruction, is_store, bits_of(half, 3, 3), (int32_t)(4 * bits_of(half, 6, 5)),
                   OFFSET_ONLY);
        transfer(instruction, bits_of(half, 0, 3), half >> 12 == 6);
    }
}

static void decode_miscellaneous(uint32_t half, struct decoding *decoding)
{
    struct instruction *instruction = &decoding->instruction;
    uint32_t has_ninth = bits_of(half, 8, 1);
    int32_t words = (int32_t)bits_of(half, 0, 7);
    if (half >> 8 == 0xb0) {
        assign(instruction, A32_STACK_POINTER, A32_STACK_POINTER,
               4 * (bits_of(half, 7, 1) ? -words : words));
    } else if ((half & 0xf500) == 0xb100) { /* cbz, cbnz */
        branch(instruction, CONTROL_BRANCH, decoding->pc,
               (int32_t)(bits_of(half, 9, 1) << 6 | bits_of(half, 3, 5) << 1));
        instruction->is_conditional = true;
    } else if (half >> 9 == 0x5a) { /* push */
        a32_decode_multiple(0xe92d0000 | has_ninth << A32_LINK | (half & 0xff), instruction);
    } else if (half >> 9 == 0x5e) { /* pop */
        a32_decode_multiple(0xe8bd0000 | has_ninth << A32_PROGRAM_COUNTER | (half & 0xff),
                            instruction);
    } else if (half >> 8 == 0xbe) { /* bkpt */
        instruction->control = CONTROL_STOP;
    } else if (half >> 8 == 0xbf && half & 0xf) { /* it */
        instruction->guarded = (uint8_t)(4 - __builtin_ctz(half));
    } else if ((half & 0xf700) == 0xb200) { /* extensions and reversals */
        clobber(instruction, bits_of(half, 0, 3));
    }
}

static void decode_narrow(uint32_t half, struct decoding *decoding)
{
    struct instruction *instruction = &decoding->instruction;
    unsigned high = bits_of(half, 8, 3);
    if (half < 0x4000) {
        decode_low_arithmetic(half, instruction);
    } else if (half < 0x4800) {
        decode_two_registers(half, decoding);
    } else if (half < 0xa000) {
        decode_narrow_memory(half, decoding);
    } else if (half < 0xa800) { /* adr */
        clobber(instruction, high);
        note_address_of_data(decoding, (int32_t)(4 * (half & 0xff)));
    } else if (half < 0xb000) {
        assign(instruction, high, A32_STACK_POINTER, (int32_t)(4 * (half & 0xff)));
    } else if (half < 0xc000) {
        decode_miscellaneous(half, decoding);
    } else if (half < 0xd000) { /* stm, ldm */
        instruction->clobbered = 1U << high | (bits_of(half, 11, 1) ? half & 0xff : 0);
    } else if (half < 0xde00) {
        branch(instruction, CONTROL_BRANCH, decoding->pc, 2 * signed_bits_of(half, 0, 8));
        instruction->is_conditional = true;
    } else if (half < 0xe000) { /* udf, svc */
        instruction->control = half < 0xdf00 ? CONTROL_STOP : CONTROL_SYSTEM_CALL;
        clobber(instruction, 0);
    } else {
        branch(instruction, CONTROL_BRANCH, decoding->pc, 2 * signed_bits_of(half, 0, 11));
    }
}

/* In most places of a wide instruction, the number of the program counter stands for none. */
static unsigned register_at(uint32_t word, unsigned lowest)
{
    unsigned number = bits_of(word, lowest, 4);
    return number == A32_PROGRAM_COUNTER ? NO_REGISTER : number;
}

static void decode_double_or_table(uint32_t word, struct decoding *decoding)
{
    struct instruction *instruction = &decoding->instruction;
    bool is_store = !bits_of(word, 20, 1);
    if (word & 0x01200000) { /* ldrd, strd */
        int32_t offset = (int32_t)(4 * (word & 0xff));
        enum indexing indexing = bits_of(word, 21, 1) ? PRE_INDEXED : OFFSET_ONLY;
        address_by(instruction, is_store, bits_of(word, 16, 4),
                   bits_of(word, 23, 1) ? offset : -offset,
                   bits_of(word, 24, 1) ? indexing : POST_INDEXED);
        transfer(instruction, register_at(word, 12), true);
        transfer(instruction, register_at(word, 8), true);
        a32_note_literal(instruction, decoding->literals, 8);
    } else if ((word & 0xffffffe0) == 0xe8dff000) { /* tbb, tbh */
        uint64_t first = cursor_unsigned(&decoding->rest, 1 + bits_of(word, 4, 1));
        branch(instruction, CONTROL_SWITCH, decoding->pc, (int32_t)(2 * first));
    } else if (is_store) { /* strex */
        clobber(instruction, register_at(word, bits_of(word, 23, 1) ? 0 : 8));
    } else {
        clobber(instruction, register_at(word, 12));
        clobber(instruction, register_at(word, 8));
    }
}

static void decode_shifted_register(uint32_t word, struct instruction *instruction)
{
    unsigned operation = bits_of(word, 21, 4);
    unsigned target = register_at(word, 8);
    unsigned source = register_at(word, 16);
    bool is_plain = !(word & 0x70f0);
    if (is_plain && (operation == OPERATION_ADD || operation == OPERATION_SUBTRACT))
        assign_sum(instruction, target, source, bits_of(word, 0, 4), operation != OPERATION_ADD);
    else if (is_plain && operation == OPERATION_OR && source == NO_REGISTER)
        assign(instruction, target, bits_of(word, 0, 4), 0);
    else
        clobber(instruction, target);
}

/* A byte that is repeated or rotated. */
static uint32_t expand_constant(uint32_t packed)
{
    static const uint32_t patterns[] = {0x00000001, 0x00010001, 0x01000100, 0x01010101};
    if (packed >> 10 == 0)
        return (packed & 0xff) * patterns[packed >> 8];
    return (0x80 | (packed & 0x7f)) << (32 - (packed >> 7));
}

static void decode_immediate(uint32_t word, struct decoding *decoding)
{
    struct instruction *instruction = &decoding->instruction;
    unsigned target = register_at(word, 8);
    unsigned source = register_at(word, 16);
    uint32_t constant = bits_of(word, 26, 1) << 11 | bits_of(word, 12, 3) << 8 | (word & 0xff);
    unsigned operation = bits_of(word, 21, 5);
    enum {
        ADD_WIDE = 16,
        MOVE_WIDE = 18,
        SUBTRACT_WIDE = 21
    };
    if (operation < ADD_WIDE)
        constant = expand_constant(constant);
    if (operation == OPERATION_SUBTRACT || operation == SUBTRACT_WIDE)
        constant = 0 - constant;
    bool is_wide_sum = operation == ADD_WIDE || operation == SUBTRACT_WIDE;
    if (is_wide_sum && source == NO_REGISTER) { /* adr */
        clobber(instruction, target);
        note_address_of_data(decoding, (int32_t)constant);
    } else if (operation == MOVE_WIDE) {
        assign(instruction, target, NO_REGISTER, (int32_t)(bits_of(word, 16, 4) << 12 | constant));
    } else if (is_wide_sum || operation == OPERATION_ADD || operation == OPERATION_SUBTRACT ||
               (operation == OPERATION_OR && source == NO_REGISTER)) {
        assign(instruction, target, source, (int32_t)constant);
    } else {
        clobber(instruction, target);
    }
}

static void decode_wide_branch(uint32_t word, struct decoding *decoding)
{
    struct instruction *instruction = &decoding->instruction;
    int32_t sign = signed_bits_of(word, 26, 1);
    uint32_t first = bits_of(word, 13, 1);
    uint32_t second = bits_of(word, 11, 1);
    uint32_t low = bits_of(word, 0, 11) << 1;
    bool links = bits_of(word, 14, 1);
    bool stays_in_thumb = bits_of(word, 12, 1);
    if (links || stays_in_thumb) {
        uint32_t high = (first << 1 | second) ^ (sign ? 0 : 3);
        int32_t distance =
            sign * (1 << 24) + (int32_t)(high << 22 | bits_of(word, 16, 10) << 12 | low);
        branch(instruction, links ? CONTROL_CALL : CONTROL_BRANCH,
               stays_in_thumb ? decoding->pc : decoding->literals, distance);
    } else if (bits_of(word, 23, 3) != 7) {
        uint32_t distance = second << 19 | first << 18 | bits_of(word, 16, 6) << 12 | low;
        branch(instruction, CONTROL_BRANCH, decoding->pc, sign * (1 << 20) + (int32_t)distance);
        instruction->is_conditional = true;
    } else if (word >> 20 == 0xf7f) { /* udf */
        instruction->control = CONTROL_STOP;
    }
}

static void decode_wide_memory(uint32_t word, struct decoding *decoding)
{
    struct instruction *instruction = &decoding->instruction;
    bool is_store = !bits_of(word, 20, 1);
    bool is_word = bits_of(word, 21, 2) == 2;
    unsigned base = bits_of(word, 16, 4);
    bool has_offset = true;
    if (bits_of(word, 23, 1) || base == A32_PROGRAM_COUNTER) {
        int32_t offset = (int32_t)(word & 0xfff);
        address_by(instruction, is_store, base, bits_of(word, 23, 1) ? offset : -offset,
                   OFFSET_ONLY);
    } else if (bits_of(word, 11, 1)) {
        int32_t offset = (int32_t)(word & 0xff);
        enum indexing indexing = bits_of(word, 8, 1) ? PRE_INDEXED : OFFSET_ONLY;
        address_by(instruction, is_store, base, bits_of(word, 9, 1) ? offset : -offset,
                   bits_of(word, 10, 1) ? indexing : POST_INDEXED);
    } else {
        instruction->transfer.is_store = is_store;
        has_offset = false;
    }
    /* A narrower load of the program counter is a prefetch. */
    transfer(instruction, is_word ? bits_of(word, 12, 4) : register_at(word, 12),
             is_word && has_offset);
    a32_note_literal(instruction, decoding->literals, 4);
}

static void decode_wide(uint32_t word, struct decoding *decoding)
{
    struct instruction *instruction = &decoding->instruction;
    if ((word & 0xfe400000) == 0xe8000000) {
        a32_decode_multiple(word, instruction);
    } else if ((word & 0xfe400000) == 0xe8400000) {
        decode_double_or_table(word, decoding);
    } else if ((word & 0xfe000000) == 0xea000000) {
        decode_shifted_register(word, instruction);
    } else if ((word & 0xfc000000) == 0xec000000) {
        a32_decode_coprocessor(word, decoding->literals, instruction);
    } else if ((word & 0xf8008000) == 0xf0000000) {
        decode_immediate(word, decoding);
    } else if ((word & 0xf8008000) == 0xf0008000) {
        decode_wide_branch(word, decoding);
    } else if ((word & 0xff100000) == 0xf9000000) {
        a32_decode_vector_memory(word, instruction);
    } else if ((word & 0xfe000000) == 0xf8000000) {
        decode_wide_memory(word, decoding);
    } else if ((word & 0xfe000000) == 0xfa000000) { /* long multiplications have two results */
        clobber(instruction, register_at(word, 8));
        clobber(instruction, word >> 23 == 0x1f7 ? register_at(word, 12) : NO_REGISTER);
    }
}

struct instruction thumb_decode(struct cursor code, uint64_t address)
{
    struct decoding decoding = {.rest = code_at(code, address),
                                .pc = address + PREFETCH_DISTANCE,
                                .literals = (address + PREFETCH_DISTANCE) & ~UINT64_C(3)};
    uint32_t half = cursor_u16(&decoding.rest);
    decoding.instruction = instruction_of_size(half < FIRST_WIDE ? 2 : 4);
    uint32_t word = half < FIRST_WIDE ? 0 : half << 16 | cursor_u16(&decoding.rest);
    /* Zeros would be an instruction, but they are padding or data. */
    if (decoding.rest.failed || !half)
        decoding.instruction.control = CONTROL_STOP;
    else if (word)
        decode_wide(word, &decoding);
    else
        decode_narrow(half, &decoding);
    a32_note_jump(&decoding.instruction);
    return decoding.instruction;
}

bool thumb_saves_link(struct cursor code, uint64_t address)
{
    code = code_at(code, address);
    uint16_t first = cursor_u16(&code);
    uint16_t second = cursor_u16(&code);
    return first >> 8 == 0xb5 || (first == 0xe92d && second >> 13 == 2) ||
           (first == 0xf84d && second == 0xed04);
}
