#include "unwind/arm/a64.h"

#include "unwind/arm/instruction.h"

static unsigned first_register(uint32_t word)
{
    return bits_of(word, 0, 5);
}

static unsigned second_register(uint32_t word)
{
    return bits_of(word, 5, 5);
}

/* In most places, the number of the stack pointer stands for zero. */
static unsigned general(unsigned number)
{
    return number == A64_STACK_POINTER ? NO_REGISTER : number;
}

static void decode_register_branch(uint32_t word, struct instruction *instruction)
{
    enum {
        CALL = 1,
        RETURN = 2
    };
    unsigned kind = bits_of(word, 21, 3);
    unsigned source = second_register(word);
    if (kind == CALL) {
        instruction->control = CONTROL_CALL;
        return;
    }
    instruction->control = kind == RETURN ? CONTROL_RETURN : CONTROL_JUMP;
    /* retaa and retab name no register. */
    assign(instruction, A64_PROGRAM_COUNTER, source == A64_STACK_POINTER ? A64_LINK : source, 0);
}

static void decode_control(uint32_t word, uint64_t address, struct instruction *instruction)
{
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        branch(instruction, word >> 31 ? CONTROL_CALL : CONTROL_BRANCH, address,
               4 * signed_bits_of(word, 0, 26));
    } else if (word >> 24 == 0x54 || (word & 0x7c000000) == 0x34000000) { /* b.cond, cbz, tbz */
        bool tests_bit = (word & 0x7e000000) == 0x36000000;
        branch(instruction, CONTROL_BRANCH, address,
               4 * signed_bits_of(word, 5, tests_bit ? 14 : 19));
        instruction->is_conditional = true;
    } else if ((word & 0xfe000000) == 0xd6000000) {
        decode_register_branch(word, instruction);
    } else if (word >> 24 == 0xd4) { /* svc, brk */
        instruction->control = first_register(word) == 1 ? CONTROL_SYSTEM_CALL : CONTROL_STOP;
        clobber(instruction, 0);
    } else if ((word & 0xffe00000) == 0xd5200000) { /* mrs */
        clobber(instruction, general(first_register(word)));
    }
}

static void decode_immediate(uint32_t word, struct instruction *instruction)
{
    unsigned target = first_register(word);
    bool sets_flags = bits_of(word, 29, 1);
    if ((word & 0x9f800000) == 0x91000000) { /* add, sub */
        int32_t amount = (int32_t)(bits_of(word, 10, 12) << 12 * bits_of(word, 22, 1));
        assign(instruction, sets_flags ? general(target) : target, second_register(word),
               bits_of(word, 30, 1) ? -amount : amount);
    } else if ((word & 0x7fe00000) == 0x52800000) { /* movz without a shift */
        assign(instruction, general(target), NO_REGISTER, (int32_t)bits_of(word, 5, 16));
    } else {
        bool is_logical = (word & 0x1f800000) == 0x12000000 && bits_of(word, 29, 2) != 3;
        clobber(instruction, is_logical ? target : general(target));
    }
}

static void decode_registers(uint32_t word, struct instruction *instruction)
{
    unsigned target = first_register(word);
    unsigned index = general(bits_of(word, 16, 5));
    if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
        assign(instruction, general(target), index, 0);
    else if ((word & 0xbfe0fc00) == 0x8b206000) /* add, sub: the form that takes sp */
        assign_sum(instruction, target, second_register(word), index, bits_of(word, 30, 1));
    else if ((word & 0x3fe00000) == 0x0b200000) /* the same, with a shift or an extension */
        clobber(instruction, target);
    else if ((word & 0x1fe00000) != 0x1a400000) /* not ccmp */
        clobber(instruction, general(target));
}

static const enum indexing indexings[] = {OFFSET_ONLY, POST_INDEXED, OFFSET_ONLY, PRE_INDEXED};

static void decode_pair(uint32_t word, struct instruction *instruction)
{
    bool is_vector = bits_of(word, 26, 1);
    unsigned width = word >> 30;
    int32_t size = 4 << (is_vector ? width : width / 2);
    address_by(instruction, !bits_of(word, 22, 1), second_register(word),
               size * signed_bits_of(word, 15, 7), indexings[bits_of(word, 23, 2)]);
    if (is_vector)
        return;
    transfer(instruction, general(first_register(word)), size == 8);
    transfer(instruction, general(bits_of(word, 10, 5)), size == 8);
}

static void decode_single(uint32_t word, struct instruction *instruction)
{
    unsigned width = word >> 30;
    unsigned operation = bits_of(word, 22, 2);
    bool is_scaled = bits_of(word, 24, 1);
    bool has_offset = is_scaled || !bits_of(word, 21, 1);
    if (is_scaled)
        address_by(instruction, !operation, second_register(word),
                   (int32_t)(bits_of(word, 10, 12) << width), OFFSET_ONLY);
    else if (has_offset)
        address_by(instruction, !operation, second_register(word), signed_bits_of(word, 12, 9),
                   indexings[bits_of(word, 10, 2)]);
    else
        instruction->transfer.is_store = !operation && bits_of(word, 10, 2); /* or it is atomic */
    bool is_prefetch = width == 3 && operation == 2;
    if (!bits_of(word, 26, 1) && !is_prefetch)
        transfer(instruction, general(first_register(word)), has_offset && width == 3);
}

static void decode_memory(uint32_t word, struct instruction *instruction)
{
    if ((word & 0x3a000000) == 0x28000000)
        decode_pair(word, instruction);
    else if ((word & 0x3a000000) == 0x38000000)
        decode_single(word, instruction);
    else if ((word & 0xbe800000) == 0x0c800000) /* ld1 and its kin, post-indexed */
        clobber(instruction, second_register(word));
    else if ((word & 0xbf000000) == 0x18000000 || (word & 0x3f400000) == 0x08400000)
        clobber(instruction, general(first_register(word))); /* a literal, ldar or ldxr */
}

static struct instruction decode(struct cursor code, uint64_t address)
{
    uint32_t word = word_at(code, address);
    struct instruction instruction = instruction_of_size(4);
    if (word >> 16 == 0) /* udf */
        instruction.control = CONTROL_STOP;
    else if (bits_of(word, 26, 3) == 4)
        decode_immediate(word, &instruction);
    else if (bits_of(word, 26, 3) == 5)
        decode_control(word, address, &instruction);
    else if (bits_of(word, 25, 3) == 5)
        decode_registers(word, &instruction);
    else if ((word & 0x0a000000) == 0x08000000)
        decode_memory(word, &instruction);
    else if ((word & 0xffa0f800) == 0x04205000) /* addvl, addpl */
        clobber(&instruction, first_register(word));
    return instruction;
}

static bool saves_link(struct cursor code, uint64_t address)
{
    uint32_t word = word_at(code, address);
    return (word & 0xffe07fe0) == 0xa9a07be0 || /* stp any, x30, [sp, #-n]! */
           (word & 0xffe003ff) == 0xa9a003fe || /* stp x30, any, [sp, #-n]! */
           (word & 0xfff00fff) == 0xf8100ffe || /* str x30, [sp, #-n]! */
           (word & 0xffe07fff) == 0xa9007bfd;   /* stp x29, x30, [sp, #n] */
}

const struct instruction_set instructions_a64 = {
    .alignment = 4,
    .frame_registers = 1U << A64_FRAME_POINTER,
    .system_call_register = 8,
    .exit_call = 93,
    .decode = decode,
    .saves_link = saves_link,
};
