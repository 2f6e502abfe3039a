/*
 * The machine code that a profile has kept of its hot functions, with all that a listing needs, so
 * that neither the binary nor the process has to be there.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "profile/profile.h"

enum {
    /* A recorder keeps no larger function, and no more in all. */
    KEPT_FUNCTION_SIZE_MAX = 128 << 10,
    KEPT_CODE_SIZE_MAX = 4 << 20,
    /* Nothing larger is decoded, wherever it comes from. */
    DECODED_SIZE_MAX = 1 << 20,
};

/* Copies it, unless the profile has it already. */
void profile_add_kept_code(struct profile *profile, const struct kept_code *code);

static inline bool profile_has_room_for_code(const struct profile *profile, uint64_t size)
{
    return size <= KEPT_FUNCTION_SIZE_MAX && profile->kept_code_size + size <= KEPT_CODE_SIZE_MAX;
}

/* `probe.row` is in turn each row of a function, and maybe others. */
#define kept_code_for_each(probe, profile, function)                                               \
    hash_index_for_each (probe, &(profile)->kept_code_index, function)

/* Whether the frame is at one of its instructions, as far as the two tell. */
bool kept_code_holds(const struct kept_code *code, const struct frame *frame);
/*
 * NULL if none is kept, or if a compiler has put two versions of the function at that address. The
 * same code in several processes is one row here.
 */
const struct kept_code *kept_code_of_frame(const struct profile *profile,
                                           const struct frame *frame);

static inline struct cursor kept_code_bytes(const struct kept_code *code)
{
    return (struct cursor){.bytes = code->bytes, .size = code->size, .origin = code->start};
}

/* A kept_code while it is put together. It owns all its parts. A zeroed one is empty. */
struct code_draft {
    struct kept_code code; /* its pointers and counts are set by code_draft_finish() */
    struct buffer bytes;
    VECTOR(struct code_line) lines;
    VECTOR(struct code_target) targets;
    struct string_pool texts;
};

void code_draft_begin(struct code_draft *draft, enum code_encoding encoding, struct cursor bytes);
void code_draft_free(struct code_draft *draft);
/* For each instruction in turn. `inlined` is the innermost function that is, or NULL. */
void code_draft_add_line(struct code_draft *draft, uint64_t address, const char *file,
                         uint32_t line, const char *inlined, uint32_t own_line);
void code_draft_add_target(struct code_draft *draft, uint64_t address, const char *name);
const struct kept_code *code_draft_finish(struct code_draft *draft);
