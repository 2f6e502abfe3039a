/* Machine code, as a recording or a target's memory can have it. */
#include "fuzz.h"

#include "disassembly/printer.h"

static void take_apart(enum code_encoding encoding, struct cursor bytes, uint64_t known_start)
{
    const struct kept_code code = {.encoding = encoding,
                                   .start = bytes.origin,
                                   .size = (uint32_t)bytes.size,
                                   .bytes = bytes.bytes};
    AUTO_FREE instruction_list list =
        instructions_of(encoding, bytes, &(address_list){&known_start, 1, 0});
    struct causes causes = causes_of(&list);
    CLEANUP(printer_close) struct printer printer = {0};
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!printer_open(&printer, &code, &(struct error){0}))
        abort();
    uint64_t next = code.start;
    vector_for_each (instruction, &list) {
        if (instruction->address != next || causes_find(&causes, next) - code.start >= code.size)
            abort();
        next += instruction->size;
        printer_add(&printer, instruction, &text);
    }
    if (next != code.start + code.size)
        abort();
    vector_free(&causes.list);
}

void fuzz_instructions(struct cursor bytes)
{
    enum code_encoding encoding = cursor_u8(&bytes) % ENCODING_COUNT;
    uint64_t start = 0x1000 + cursor_u8(&bytes);
    uint64_t known_start = start + cursor_u8(&bytes);
    struct cursor code = cursor_slice(&bytes, cursor_remaining(&bytes));
    code.origin = start;
    if (code.size)
        take_apart(encoding, code, known_start);
}
