#include "sources/probes/code/instruction.h"

#ifdef __x86_64__

#include <Zydis/Zydis.h>

enum {
    OPCODE_NOP = 0x90,
    OPCODE_CALL = 0xe8,
    OPCODE_JUMP = 0xe9,
    OPCODE_SHORT_JUMP = 0xeb,
    OPCODE_ESCAPE = 0x0f,
    CALL_SIZE = 5,
};

const unsigned return_slot_size = 8;

static bool has_prefix(const ZydisDecodedInstruction *decoded, const char *prefixes)
{
    for (unsigned i = 0; i < decoded->raw.prefix_count; i++)
        if (strchr(prefixes, decoded->raw.prefixes[i].value))
            return true;
    return false;
}

static enum probe_flow flow_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return GOES_TO_CALLEE;
    case ZYDIS_MNEMONIC_JMP:
        return GOES_AWAY;
    case ZYDIS_MNEMONIC_RET:
        return GOES_BACK;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return GOES_NOWHERE;
    default:
        return decoded->meta.category == ZYDIS_CATEGORY_COND_BR ? GOES_EITHER_WAY : GOES_ON;
    }
}

static bool is_foreign(const ZydisDecodedInstruction *decoded)
{
    ZydisInstructionCategory category = decoded->meta.category;
    return decoded->mnemonic != ZYDIS_MNEMONIC_HLT &&
           (decoded->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED || category == ZYDIS_CATEGORY_IO ||
            category == ZYDIS_CATEGORY_IOSTRINGOP ||
            decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR);
}

/* Arithmetic and moves, which neither wait nor enter the kernel. */
static bool is_simple(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_BINARY:
    case ZYDIS_CATEGORY_BITBYTE:
    case ZYDIS_CATEGORY_CMOV:
    case ZYDIS_CATEGORY_CONVERT:
    case ZYDIS_CATEGORY_DATAXFER:
    case ZYDIS_CATEGORY_LOGICAL:
    case ZYDIS_CATEGORY_LOGICAL_FP:
    case ZYDIS_CATEGORY_POP:
    case ZYDIS_CATEGORY_PUSH:
    case ZYDIS_CATEGORY_ROTATE:
    case ZYDIS_CATEGORY_SETCC:
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_SSE:
    case ZYDIS_CATEGORY_AVX:
    case ZYDIS_CATEGORY_AVX2:
    case ZYDIS_CATEGORY_BROADCAST:
        return true;
    default:
        return decoded->mnemonic == ZYDIS_MNEMONIC_LEA;
    }
}

/* False if it changes the stack pointer by an amount that is not plain. */
static bool find_stack_change(const ZydisDecodedInstruction *decoded,
                              const ZydisDecodedOperand *operands,
                              struct probe_instruction *instruction)
{
    int32_t *change = &instruction->stack_change;
    ZydisMnemonic mnemonic = decoded->mnemonic;
    if ((mnemonic == ZYDIS_MNEMONIC_SUB || mnemonic == ZYDIS_MNEMONIC_ADD) &&
        operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        operands[0].reg.value == ZYDIS_REGISTER_RSP &&
        operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        int64_t amount = operands[1].imm.value.s;
        *change = (int32_t)(mnemonic == ZYDIS_MNEMONIC_SUB ? -amount : amount);
        return true;
    }
    bool moves_word = (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP) &&
                      decoded->operand_width == 64;
    *change = moves_word ? (mnemonic == ZYDIS_MNEMONIC_PUSH ? -8 : 8) : 0;
    for (unsigned i = 0; i < (moves_word ? 1 : decoded->operand_count); i++) {
        if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        ZydisRegister whole =
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operands[i].reg.value);
        instruction->sets_frame_pointer |= whole == ZYDIS_REGISTER_RBP;
        if (whole == ZYDIS_REGISTER_RSP)
            return false;
    }
    return true;
}

struct probe_instruction probe_instruction_at(struct cursor code, uint64_t address)
{
    struct probe_instruction instruction = {.address = address};
    struct cursor bytes = cursor_from(&code, address, ZYDIS_MAX_INSTRUCTION_LENGTH);
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!bytes.size ||
        ZYAN_FAILED(ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) ||
        ZYAN_FAILED(
            ZydisDecoderDecodeFull(&decoder, bytes.bytes, bytes.size, &decoded, operands)) ||
        is_foreign(&decoded))
        return instruction;
    instruction.size = decoded.length;
    instruction.flow = (uint8_t)flow_of(&decoded);
    if (instruction.flow != GOES_ON && decoded.raw.imm[0].is_relative)
        instruction.target = address + decoded.length + (uint64_t)decoded.raw.imm[0].value.s;
    bool is_landing_pad = decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64;
    instruction.is_padding = is_landing_pad || decoded.mnemonic == ZYDIS_MNEMONIC_NOP;
    instruction.is_addition =
        decoded.mnemonic == ZYDIS_MNEMONIC_ADD && operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    instruction.can_be_passed =
        instruction.is_padding ||
        (is_simple(&decoded) && find_stack_change(&decoded, operands, &instruction));

    /* The kernel rewrites a long nop into a call that spoils the red zone. */
    bool is_short_nop = decoded.length == 1 && decoded.opcode == OPCODE_NOP;
    bool is_register_push = decoded.mnemonic == ZYDIS_MNEMONIC_PUSH && decoded.length <= 2 &&
                            operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                            (decoded.opcode & 0xf8) == 0x50 &&
                            (decoded.length == 1 || bytes.bytes[0] == 0x41);
    bool is_direct = apparent_target(code, address, &(bool){0}, &(bool){0});
    /* It refuses segments and locks, and has mistaken vector instructions for others. */
    instruction.takes_probe = decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
                              !has_prefix(&decoded, "\x26\x2e\x36\x3e\xf0") &&
                              (is_simple(&decoded) || is_landing_pad || is_short_nop || is_direct ||
                               instruction.flow == GOES_BACK || instruction.flow == GOES_AWAY);
    instruction.is_emulated = is_direct || is_short_nop || is_register_push;
    return instruction;
}

uint64_t apparent_target(struct cursor code, uint64_t address, bool *is_call, bool *is_short)
{
    code = cursor_at(&code, address - code.origin);
    uint8_t opcode = cursor_u8(&code);
    *is_call = opcode == OPCODE_CALL;
    *is_short = opcode == OPCODE_SHORT_JUMP || opcode >> 4 == 7;
    if (!*is_call && !*is_short && opcode != OPCODE_JUMP &&
        !(opcode == OPCODE_ESCAPE && cursor_u8(&code) >> 4 == 8))
        return 0;
    uint64_t distance = (uint64_t)cursor_signed(&code, *is_short ? 1 : 4);
    return code.failed ? 0 : cursor_offset(&code) + distance;
}

bool follows_direct_call(struct cursor code, uint64_t address)
{
    bool is_call;
    return apparent_target(code, address - CALL_SIZE, &is_call, &(bool){0}) - code.origin <
               code.size &&
           is_call;
}

#endif
