#include "disassembly/decoders.h"

#include "base/system.h"

#if HAS_ZYDIS

#include <Zydis/Zydis.h>
#include <stdatomic.h>

struct zydis {
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    bool has_formatter;
};

void x86_decoder_close(struct x86_decoder *decoder)
{
    free(TAKE(decoder->state));
}

static struct zydis *state_of(struct x86_decoder *decoder)
{
    struct zydis *zydis = decoder->state;
    if (!zydis) {
        zydis = decoder->state = allocate(1, sizeof *zydis);
        ZydisDecoderInit(&zydis->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    }
    return zydis;
}

static enum flow flow_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_BRANCH;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return decoded->mnemonic == ZYDIS_MNEMONIC_JMP ? FLOW_JUMP : FLOW_NEXT;
    case ZYDIS_CATEGORY_CALL:
        return FLOW_CALL;
    case ZYDIS_CATEGORY_RET:
        return FLOW_END;
    default:
        return decoded->mnemonic == ZYDIS_MNEMONIC_UD2 || decoded->mnemonic == ZYDIS_MNEMONIC_INT3
                   ? FLOW_END
                   : FLOW_NEXT;
    }
}

enum {
    HEAD_SIZE_MAX = 4,
    KNOWN_SHAPE_BITS = 13,
};

/* All that follows from an instruction's head: the bytes before its displacement and immediates. */
struct shape {
    uint32_t head;
    unsigned head_size : 4, size : 4, flow : 3;
    unsigned target_size : 3; /* of a distance that follows the head, or 0 */
    bool is_padding : 1, is_copy : 1, repeats : 1, is_entry : 1;
    /* Without a base register, the displacement counts from the next instruction or from 0. */
    bool is_fixed : 1, is_relative : 1;
    bool is_reusable : 1;
};

/* Compilers use a few thousand heads, and Zydis takes ten times as long as a look-up here. */
static _Alignas(8) _Atomic struct shape known_shapes[1 << KNOWN_SHAPE_BITS];

static _Atomic struct shape *place_of_head(uint32_t head, size_t size)
{
    return &known_shapes[(uint32_t)((head + size) * 0x9e3779b1) >> (32 - KNOWN_SHAPE_BITS)];
}

static struct shape shape_of(const ZydisDecodedInstruction *decoded)
{
    size_t head_size = decoded->raw.disp.size     ? decoded->raw.disp.offset
                       : decoded->raw.imm[0].size ? decoded->raw.imm[0].offset
                                                  : decoded->length;
    bool is_fixed = decoded->raw.disp.size == 32 && decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM &&
                    decoded->raw.modrm.mod == 0;
    return (struct shape){
        .head_size = head_size,
        .size = decoded->length,
        .flow = flow_of(decoded),
        .target_size = decoded->raw.imm[0].is_relative ? decoded->raw.imm[0].size / 8 : 0,
        .is_padding = decoded->mnemonic == ZYDIS_MNEMONIC_NOP,
        .is_copy = decoded->mnemonic == ZYDIS_MNEMONIC_MOV && decoded->raw.modrm.mod == 3 &&
                   (decoded->opcode == 0x89 || decoded->opcode == 0x8b),
        .repeats = decoded->attributes &
                   (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE),
        .is_entry = decoded->mnemonic == ZYDIS_MNEMONIC_ENDBR64,
        .is_fixed = is_fixed,
        .is_relative = is_fixed && !(decoded->attributes & ZYDIS_ATTRIB_HAS_SIB),
        /* 3DNow! has its opcode at the end. */
        .is_reusable =
            head_size <= HEAD_SIZE_MAX && decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY,
    };
}

/* It works on a copy, so that a file which is being overwritten cannot spoil what is known. */
static struct shape learn_shape(struct x86_decoder *decoder, const struct cursor *code)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH] = {0};
    size_t size = min_u64(cursor_remaining(code), sizeof bytes);
    if (size)
        memcpy(bytes, code->bytes + code->position, size);
    ZydisDecodedInstruction decoded;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&state_of(decoder)->decoder, NULL, bytes, size,
                                                    &decoded)))
        return (struct shape){0};
    struct shape shape = shape_of(&decoded);
    if (shape.is_reusable) {
        memcpy(&shape.head, bytes, shape.head_size);
        atomic_store_explicit(place_of_head(shape.head, shape.head_size), shape,
                              memory_order_relaxed);
    }
    return shape;
}

/* Its size is 0 if there is no instruction. */
static struct shape shape_at(struct x86_decoder *decoder, const struct cursor *code)
{
    size_t remaining = cursor_remaining(code);
    uint32_t word = (uint32_t)cursor_number_at(code, code->position, HEAD_SIZE_MAX);
    for (size_t size = 1; size <= HEAD_SIZE_MAX && remaining >= HEAD_SIZE_MAX; size++) {
        uint32_t head = word & UINT32_MAX >> (32 - 8 * size);
        struct shape known = atomic_load_explicit(place_of_head(head, size), memory_order_relaxed);
        if (known.head == head && known.head_size == size && known.size <= remaining)
            return known;
    }
    return learn_shape(decoder, code);
}

struct machine_instruction x86_decode_next(struct x86_decoder *decoder, struct cursor code)
{
    struct shape shape = shape_at(decoder, &code);
    uint64_t end = cursor_offset(&code) + shape.size;
    struct machine_instruction instruction = {.size = shape.size,
                                              .flow = shape.flow,
                                              .is_padding = shape.is_padding,
                                              .is_copy = shape.is_copy,
                                              .repeats = shape.repeats,
                                              .is_entry = shape.is_entry};
    cursor_bytes(&code, shape.head_size);
    if (shape.is_fixed)
        instruction.reference = (shape.is_relative ? end : 0) + (uint64_t)cursor_signed(&code, 4);
    if (shape.target_size)
        instruction.target =
            end + (uint64_t)(shape.target_size == 1 ? cursor_signed(&code, 1)
                                                    : cursor_signed(&code, shape.target_size));
    instruction.is_computed =
        instruction.flow == FLOW_JUMP && !instruction.target && !shape.is_relative;
    return instruction;
}

static void make_formatter(ZydisFormatter *formatter)
{
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } settings[] = {
        {ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE},
        {ZYDIS_FORMATTER_PROP_FORCE_SIZE, ZYAN_TRUE},
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    ZydisFormatterInit(formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        ZydisFormatterSetProperty(formatter, settings[i].property, settings[i].value);
}

bool x86_print(struct x86_decoder *decoder, struct cursor code, struct buffer *text)
{
    struct zydis *zydis = state_of(decoder);
    if (!zydis->has_formatter)
        make_formatter(&zydis->formatter);
    zydis->has_formatter = true;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    char printed[256];
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&zydis->decoder, code.bytes + code.position,
                                             cursor_remaining(&code), &decoded, operands)) ||
        !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&zydis->formatter, &decoded, operands,
                                                      decoded.operand_count_visible, printed,
                                                      sizeof printed, cursor_offset(&code), NULL)))
        return false;
    buffer_add_string(text, decoded.mnemonic == ZYDIS_MNEMONIC_NOP ? "nop" : printed);
    return true;
}

#else

void x86_decoder_close(struct x86_decoder *decoder)
{
    if (decoder->state)
        capstone_close(decoder->state);
    free(TAKE(decoder->state));
}

static struct capstone_text text_of(struct x86_decoder *decoder, struct cursor code)
{
    if (!decoder->state) {
        decoder->state = allocate(1, sizeof(struct capstone));
        capstone_open(decoder->state, ENCODING_X86_64, &(struct error){0});
    }
    return capstone_decode(decoder->state, code);
}

/* It goes by the text, since the numbers in Capstone's details differ between its versions. */
struct machine_instruction x86_decode_next(struct x86_decoder *decoder, struct cursor code)
{
    struct capstone_text text = text_of(decoder, code);
    const char *name = strrchr(text.mnemonic, ' ');
    name = name ? name + 1 : text.mnemonic;
    struct machine_instruction instruction = {.size = (uint8_t)text.size,
                                              .is_padding = strcmp(name, "nop") == 0,
                                              .repeats = starts_with(text.mnemonic, "rep"),
                                              .is_entry = strcmp(name, "endbr64") == 0};
    const char *source = strrchr(text.operands, ' ');
    instruction.is_copy =
        strcmp(name, "mov") == 0 && !strchr(text.operands, '[') && source && source[1] >= 'a';
    if (*name == 'j')
        instruction.flow = strcmp(name, "jmp") == 0 ? FLOW_JUMP : FLOW_BRANCH;
    else if (strcmp(name, "call") == 0)
        instruction.flow = FLOW_CALL;
    if (instruction.flow != FLOW_NEXT)
        instruction.target = strtoull(text.operands, NULL, 0);
    if (strcmp(name, "ret") == 0 || strcmp(name, "ud2") == 0 || strcmp(name, "int3") == 0)
        instruction.flow = FLOW_END;
    const char *relative = strstr(text.operands, "[rip + ");
    if (relative)
        instruction.reference =
            cursor_offset(&code) + text.size + strtoull(relative + strlen("[rip + "), NULL, 0);
    instruction.is_computed = instruction.flow == FLOW_JUMP && !instruction.target && !relative;
    return instruction;
}

bool x86_print(struct x86_decoder *decoder, struct cursor code, struct buffer *text)
{
    struct capstone_text found = text_of(decoder, code);
    buffer_printf(text, "%s%s%s", found.mnemonic, *found.operands ? " " : "", found.operands);
    return found.size;
}

#endif
