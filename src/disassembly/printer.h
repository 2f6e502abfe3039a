/* The text of instructions. */
#pragma once

#include "disassembly/decoders.h"

/* Start from a zeroed one. */
struct printer {
    const struct kept_code *code;
    struct capstone capstone;
    struct x86_decoder x86;
};

/* Borrows the code. It fails where that needs Capstone, and there is none. */
bool printer_open(struct printer *printer, const struct kept_code *code, struct error *error);
void printer_close(struct printer *printer);

/* Give the instructions in order. A direct branch is left without its last word, the target. */
void printer_add(struct printer *printer, const struct machine_instruction *instruction,
                 struct buffer *text);
