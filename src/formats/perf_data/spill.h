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
    uint32_t digest; /* of the first bytes, which have the sample's time */
    uint32_t batch;  /* a position in `batches` plus one, or 0 */
    uint16_t size;   /* 0 for no ticket */
    uint16_t unused; /* the bytes after those, which are kept nowhere */
};

struct spill {
    bool is_open, has_failed;
    int descriptor;
    uint32_t slot_count;
    VECTOR(uint32_t) free_slots;
    struct buffer taken;

    /* Neighbours in the input, which are read back together */
    VECTOR(struct spill_batch) batches;
    VECTOR(uint32_t) free_batches;
    uint32_t open_batch; /* that may still grow; as in a ticket */
    VECTOR(struct buffer) free_buffers;
    size_t buffer_count;
};

void spill_free(struct spill *spill);

/*
 * Takes a sample's body up to the end of `unused`, which is a part of it, and leaves the rest in
 * `body`. `input` is the file that has it at its origin, which is borrowed, or else -1. Gives no
 * ticket if the temporary file cannot be made or written.
 */
struct spill_ticket spill_put(struct spill *spill, struct cursor *body, struct cursor unused,
                              int input);
/* Uses up the ticket, and makes that rest the whole body again, until the next call. */
bool spill_take(struct spill *spill, struct spill_ticket ticket, struct cursor *body,
                struct error *error);
