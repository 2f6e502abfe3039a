#include "unwind/arm/a32.h"

enum {
    ALWAYS = 14,
    UNCONDITIONAL_SPACE = 15,
    PREFETCH_DISTANCE = 8, /* the program counter reads as this much more */
    OPERATION_SUBTRACT = 2,
    OPERATION_ADD = 4,
    OPERATION_MOVE = 13,
};

#define MOVE_PC_TO_LINK 0xe1a0e00f

static unsigned base_of(uint32_t word)
{
    return bits_of(word, 16, 4);
}

static unsigned target_of(uint32_t word)
{
    return bits_of(word, 12, 4);
}

static bool is_load(uint32_t word)
{
    return bits_of(word, 20, 1);
}

static bool writes_back(uint32_t word)
{
    return bits_of(word, 21, 1);
}

static int32_t directed(uint32_t word, uint32_t offset)
{
    return bits_of(word, 23, 1) ? (int32_t)offset : -(int32_t)offset;
}

static enum indexing indexing_of(uint32_t word)
{
    if (!bits_of(word, 24, 1))
        return POST_INDEXED;
    return writes_back(word) ? PRE_INDEXED : OFFSET_ONLY;
}

void a32_note_literal(struct instruction *instruction, uint64_t literals, unsigned size)
{
    if (instruction->transfer.base != A32_PROGRAM_COUNTER || instruction->transfer.is_store)
        return;
    instruction->data_address = literals + (uint64_t)(int64_t)instruction->transfer.offset;
    instruction->data_size = (uint8_t)size;
}

void a32_note_jump(struct instruction *instruction)
{
    const struct transfer *moved = &instruction->transfer;
    const struct assignment *assigned = &instruction->assignment;
    if (moved->count && !moved->is_store &&
        moved->registers[moved->count - 1] == A32_PROGRAM_COUNTER)
        instruction->control =
            moved->count > 1 || moved->base == A32_STACK_POINTER ? CONTROL_RETURN : CONTROL_JUMP;
    else if (assigned->target == A32_PROGRAM_COUNTER)
        instruction->control = assigned->source == A32_LINK ? CONTROL_RETURN : CONTROL_JUMP;
    else if (instruction->clobbered >> A32_PROGRAM_COUNTER & 1)
        instruction->control = CONTROL_JUMP;
}

void a32_decode_multiple(uint32_t word, struct instruction *instruction)
{
    int32_t size = 4 * __builtin_popcount(word & 0xffff);
    bool rises = bits_of(word, 23, 1);
    bool moves_first = bits_of(word, 24, 1);
    address_by(instruction, !is_load(word), base_of(word),
               rises ? 4 * moves_first : 4 * !moves_first - size, OFFSET_ONLY);
    if (writes_back(word))
        assign(instruction, base_of(word), base_of(word), rises ? size : -size);
    for (unsigned number = 0; number <= A32_PROGRAM_COUNTER; number++)
        if (word >> number & 1)
            transfer(instruction, number, true);
}

void a32_decode_coprocessor(uint32_t word, uint64_t literals, struct instruction *instruction)
{
    if ((word & 0x0fe00000) == 0x0c400000) { /* vmov of two registers */
        if (is_load(word)) {
            clobber(instruction, target_of(word));
            clobber(instruction, base_of(word));
        }
    } else if ((word & 0x0e000000) == 0x0c000000) { /* vldr, vpush and their kin */
        address_by(instruction, !is_load(word), base_of(word), directed(word, 4 * (word & 0xff)),
                   writes_back(word) ? PRE_INDEXED : OFFSET_ONLY);
        a32_note_literal(instruction, literals, 4U << bits_of(word, 8, 1));
    } else if ((word & 0x0f100010) == 0x0e100010 && target_of(word) != A32_PROGRAM_COUNTER) {
        clobber(instruction, target_of(word)); /* mrc, vmov */
    }
}

/* vld1 and its kin. */
void a32_decode_vector_memory(uint32_t word, struct instruction *instruction)
{
    if (bits_of(word, 0, 4) != A32_PROGRAM_COUNTER)
        clobber(instruction, base_of(word));
}

static void address_by_register(uint32_t word, bool is_store, struct instruction *instruction)
{
    instruction->transfer.is_store = is_store;
    if (indexing_of(word) != OFFSET_ONLY)
        clobber(instruction, base_of(word));
}

static void decode_word_or_byte(uint32_t word, uint64_t literals, struct instruction *instruction)
{
    bool has_offset = !bits_of(word, 25, 1);
    if (has_offset)
        address_by(instruction, !is_load(word), base_of(word), directed(word, word & 0xfff),
                   indexing_of(word));
    else
        address_by_register(word, !is_load(word), instruction);
    transfer(instruction, target_of(word), has_offset && !bits_of(word, 22, 1));
    a32_note_literal(instruction, literals, 4);
}

static void decode_half_or_double(uint32_t word, uint64_t literals, struct instruction *instruction)
{
    bool is_double = !is_load(word) && bits_of(word, 6, 1);
    bool is_store = is_double ? bits_of(word, 5, 1) : !is_load(word);
    bool has_offset = bits_of(word, 22, 1);
    if (has_offset)
        address_by(instruction, is_store, base_of(word),
                   directed(word, bits_of(word, 8, 4) << 4 | bits_of(word, 0, 4)),
                   indexing_of(word));
    else
        address_by_register(word, is_store, instruction);
    transfer(instruction, target_of(word), has_offset && is_double);
    if (is_double)
        transfer(instruction, target_of(word) | 1, has_offset);
    a32_note_literal(instruction, literals, is_double ? 8 : 4);
}

static void decode_arithmetic(uint32_t word, uint64_t literals, struct instruction *instruction)
{
    unsigned operation = bits_of(word, 21, 4);
    bool is_sum = operation == OPERATION_ADD || operation == OPERATION_SUBTRACT;
    bool has_constant = bits_of(word, 25, 1);
    unsigned rotation = 2 * bits_of(word, 8, 4);
    uint32_t constant = (word & 0xff) >> rotation | (word & 0xff) << (32 - rotation) % 32;
    unsigned source = operation == OPERATION_MOVE ? NO_REGISTER : base_of(word);
    if (!(is_sum || operation == OPERATION_MOVE) || (!has_constant && bits_of(word, 4, 8)))
        clobber(instruction, target_of(word));
    else if (has_constant)
        assign(instruction, target_of(word), source,
               (int32_t)(operation == OPERATION_SUBTRACT ? 0 - constant : constant));
    else if (is_sum)
        assign_sum(instruction, target_of(word), source, bits_of(word, 0, 4),
                   operation == OPERATION_SUBTRACT);
    else
        assign(instruction, target_of(word), bits_of(word, 0, 4), 0);
    if (is_sum && has_constant && source == A32_PROGRAM_COUNTER) { /* adr */
        instruction->data_address = literals + (uint64_t)(int64_t)instruction->assignment.amount;
        instruction->data_size = 4;
    }
}

/* These stand where comparisons that set no flags would. */
static void decode_miscellaneous(uint32_t word, struct instruction *instruction)
{
    if ((word & 0x0ffffff0) == 0x012fff10) /* bx */
        assign(instruction, A32_PROGRAM_COUNTER, bits_of(word, 0, 4), 0);
    else if ((word & 0x0ffffff0) == 0x012fff30) /* blx */
        instruction->control = CONTROL_CALL;
    else if ((word & 0x0ff00000) == 0x03000000) /* movw */
        assign(instruction, target_of(word), NO_REGISTER,
               (int32_t)(base_of(word) << 12 | (word & 0xfff)));
    else if ((word & 0x0ff00000) == 0x03400000 || (word & 0x0ff000f0) == 0x01600010)
        clobber(instruction, target_of(word));  /* movt, clz */
    else if ((word & 0x0ff000f0) == 0x01200070) /* bkpt */
        instruction->control = CONTROL_STOP;
}

static void decode_data(uint32_t word, uint64_t literals, struct instruction *instruction)
{
    if ((word & 0x0f0000f0) == 0x00000090) { /* multiplications; the long ones have two results */
        clobber(instruction, base_of(word));
        clobber(instruction, bits_of(word, 23, 1) ? target_of(word) : NO_REGISTER);
    } else if ((word & 0x0f0000f0) == 0x01000090) { /* ldrex, strex; stl has no result */
        clobber(instruction,
                target_of(word) == A32_PROGRAM_COUNTER ? NO_REGISTER : target_of(word));
    } else if ((word & 0x0e000090) == 0x00000090) {
        decode_half_or_double(word, literals, instruction);
    } else if ((word & 0x01900000) == 0x01000000) {
        decode_miscellaneous(word, instruction);
    } else if ((word & 0x01900000) != 0x01100000) { /* not a comparison */
        decode_arithmetic(word, literals, instruction);
    }
}

static void decode_conditional(uint32_t word, uint64_t pc, struct instruction *instruction)
{
    if (bits_of(word, 26, 2) == 0) {
        decode_data(word, pc, instruction);
    } else if ((word & 0x0ff000f0) == 0x07f000f0) { /* udf */
        instruction->control = CONTROL_STOP;
    } else if ((word & 0x0e000010) == 0x06000010) { /* media; those that multiply differ */
        clobber(instruction, bits_of(word, 23, 2) == 2 ? base_of(word) : target_of(word));
    } else if (bits_of(word, 26, 2) == 1) {
        decode_word_or_byte(word, pc, instruction);
    } else if (bits_of(word, 25, 3) == 4) {
        a32_decode_multiple(word, instruction);
    } else if (bits_of(word, 25, 3) == 5) {
        branch(instruction, bits_of(word, 24, 1) ? CONTROL_CALL : CONTROL_BRANCH, pc,
               4 * signed_bits_of(word, 0, 24));
    } else if (bits_of(word, 24, 4) == 15) {
        instruction->control = CONTROL_SYSTEM_CALL;
        clobber(instruction, 0);
    } else {
        a32_decode_coprocessor(word, pc, instruction);
    }
    a32_note_jump(instruction);
}

static struct instruction decode(struct cursor code, uint64_t address)
{
    if (address & 1)
        return thumb_decode(code, address);
    uint32_t word = word_at(code, address);
    uint64_t pc = address + PREFETCH_DISTANCE;
    struct instruction instruction = instruction_of_size(4);
    instruction.is_conditional = word >> 28 < ALWAYS && word;
    if (!word)
        instruction.control = CONTROL_STOP;
    else if (word >> 28 != UNCONDITIONAL_SPACE)
        decode_conditional(word, pc, &instruction);
    else if (bits_of(word, 25, 3) == 5) /* blx */
        branch(&instruction, CONTROL_CALL, pc + 2 * bits_of(word, 24, 1) + 1,
               4 * signed_bits_of(word, 0, 24));
    else if ((word & 0x0f100000) == 0x04000000)
        a32_decode_vector_memory(word, &instruction);

    if (instruction.control == CONTROL_JUMP && word_at(code, address - 4) == MOVE_PC_TO_LINK)
        instruction.control = CONTROL_CALL; /* as before there was blx */
    else if (instruction.control == CONTROL_JUMP && base_of(word) == A32_PROGRAM_COUNTER &&
             bits_of(word, 4, 8) == 0x10) /* pc + 4 * index */
        instruction.control = CONTROL_SWITCH;
    return instruction;
}

static bool saves_link(struct cursor code, uint64_t address)
{
    if (address & 1)
        return thumb_saves_link(code, address);
    uint32_t word = word_at(code, address);
    return (word & 0xffff4000) == 0xe92d4000 || word == 0xe52de004;
}

const struct instruction_set instructions_a32_and_thumb = {
    .alignment = 2,
    .frame_registers = 1U << THUMB_FRAME_POINTER | 1U << A32_FRAME_POINTER,
    .system_call_register = 7,
    .exit_call = 1,
    .decode = decode,
    .saves_link = saves_link,
};
