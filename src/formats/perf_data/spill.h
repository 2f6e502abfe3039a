/*
 * Keeps the bodies of records in a file while there is no room for them in memory: in the input, if
 * they stand there as they are, and else in a temporary file. That grows with the number that are
 * kept at one time. A zeroed spill is empty.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"

struct spill_ticket {
    uint64_t offset;
    int descriptor;
    uint32_t size; /* 0 for no ticket */
};

struct spill {
    bool is_open, has_failed;
    int descriptor;
    uint32_t slot_count;
    VECTOR(uint32_t) free_slots;
    struct buffer taken;
};

void spill_free(struct spill *spill);

/*
 * `input` is the file that has the body at its origin, which is borrowed, or else -1. Gives no
 * ticket if the temporary file cannot be made or written.
 */
struct spill_ticket spill_put(struct spill *spill, struct cursor body, int input);
/* Uses up the ticket, and points `body` at the bytes until the next call. */
bool spill_take(struct spill *spill, struct spill_ticket ticket, struct cursor *body,
                struct error *error);
