#include "disassembly/printer.h"

#include "unwind/arm/instruction.h"

#include <inttypes.h>

bool printer_open(struct printer *printer, const struct kept_code *code, struct error *error)
{
    printer->code = code;
    return (HAS_ZYDIS && code->encoding == ENCODING_X86_64) ||
           capstone_open(&printer->capstone, code->encoding, error);
}

void printer_close(struct printer *printer)
{
    capstone_close(&printer->capstone);
    x86_decoder_close(&printer->x86);
}

static void add_register(struct buffer *text, uint32_t word, unsigned lowest)
{
    char width = bits_of(word, 30, 2) == 3 ? 'x' : 'w';
    if (bits_of(word, lowest, 5) == 31)
        buffer_printf(text, " %czr,", width);
    else
        buffer_printf(text, " %c%u,", width, bits_of(word, lowest, 5));
}

/* Capstone 4 lacks the atomic instructions of Armv8.1, which is where contended locks are hot. */
static bool add_atomic(struct buffer *text, uint32_t word)
{
    static const char *const operations[] = {"ldadd",  "ldclr",  "ldeor",  "ldset", "ldsmax",
                                             "ldsmin", "ldumax", "ldumin", "swp"};
    static const char *const sizes[] = {"b", "h", "", ""};
    bool compares = (word & 0x3fa07c00) == 0x08a07c00;
    uint32_t operation = bits_of(word, 12, 4);
    if (!compares && ((word & 0x3f200c00) != 0x38200000 || operation >= COUNT_OF(operations)))
        return false;
    buffer_printf(text, "%s%s%s%s", compares ? "cas" : operations[operation],
                  bits_of(word, compares ? 22 : 23, 1) ? "a" : "",
                  bits_of(word, compares ? 15 : 22, 1) ? "l" : "", sizes[bits_of(word, 30, 2)]);
    add_register(text, word, 16);
    add_register(text, word, 0);
    if (bits_of(word, 5, 5) == 31)
        buffer_add_string(text, " [sp]");
    else
        buffer_printf(text, " [x%u]", bits_of(word, 5, 5));
    return true;
}

static bool add_known(struct printer *printer, struct cursor bytes, struct buffer *text)
{
    if (printer->code->encoding == ENCODING_X86_64)
        return x86_print(&printer->x86, bytes, text);
    struct capstone_text found = capstone_decode(&printer->capstone, bytes);
    if (found.size != cursor_remaining(&bytes))
        return printer->code->encoding == ENCODING_A64 && add_atomic(text, cursor_u32(&bytes));
    buffer_printf(text, "%s%s%s", found.mnemonic, *found.operands ? " " : "", found.operands);
    return true;
}

void printer_add(struct printer *printer, const struct machine_instruction *instruction,
                 struct buffer *text)
{
    const struct kept_code *code = printer->code;
    struct cursor bytes = {.bytes = code->bytes + (instruction->address - code->start),
                           .size = instruction->size,
                           .origin = instruction->address};
    size_t start = text->size;
    if (instruction->flow != FLOW_DATA && add_known(printer, bytes, text)) {
        const char *blank = memrchr(text->bytes + start, ' ', text->size - start);
        if (instruction->target && blank)
            text->size = (size_t)(blank - text->bytes);
        return;
    }
    size_t size = min_u64(bytes.size, sizeof(uint64_t));
    uint64_t value = cursor_unsigned(&bytes, size);
    bool is_data = instruction->flow == FLOW_DATA;
    if (!is_data && code->encoding == ENCODING_THUMB && size == 4) /* written half by half */
        value = (value & 0xffff) << 16 | value >> 16;
    const char *directive = size == 1 ? ".byte" : size == 2 ? ".short" : ".word";
    buffer_printf(text, "%s 0x%0*" PRIx64, is_data ? directive : ".inst", (int)(2 * size), value);
}
