/* The registers of 32-bit ARM, and what its two encodings share. */
#pragma once

#include "unwind/arm/instruction.h"

enum {
    THUMB_FRAME_POINTER = 7,
    A32_FRAME_POINTER = 11,
    A32_STACK_POINTER = 13,
    A32_LINK = 14,
    A32_PROGRAM_COUNTER = 15,
};

struct instruction thumb_decode(struct cursor code, uint64_t address);
bool thumb_saves_link(struct cursor code, uint64_t address);

/* These take the word of A32, or the two halves of Thumb, the first one above. */
void a32_decode_multiple(uint32_t word, struct instruction *instruction);
/* `literals` is the address from which the instruction counts its constants. */
void a32_decode_coprocessor(uint32_t word, uint64_t literals, struct instruction *instruction);
void a32_decode_vector_memory(uint32_t word, struct instruction *instruction);

/* Notes the constants that a load reads, if its base is the program counter. */
void a32_note_literal(struct instruction *instruction, uint64_t literals, unsigned size);
/* Any instruction can jump, by writing to the program counter. */
void a32_note_jump(struct instruction *instruction);
