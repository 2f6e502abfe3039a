/*
 * One instruction at a time. x86-64 goes through Zydis, or through Capstone in a build without it.
 * ARM is decoded by unwind/arm, so that a recorder needs no library, and is printed by Capstone.
 */
#pragma once

#include "disassembly/capstone.h"
#include "disassembly/instructions.h"

#if defined(__x86_64__) && !defined(WITHOUT_ZYDIS)
#define HAS_ZYDIS 1
#else
#define HAS_ZYDIS 0
#endif

/* A zeroed one is ready. */
struct x86_decoder {
    void *state;
};

void x86_decoder_close(struct x86_decoder *decoder);
/* The one at the cursor, without its address. Its size is 0 if there is none. */
struct machine_instruction x86_decode_next(struct x86_decoder *decoder, struct cursor code);
/* In Intel's syntax. A branch's target is the last word. False if there is no instruction. */
bool x86_print(struct x86_decoder *decoder, struct cursor code, struct buffer *text);
