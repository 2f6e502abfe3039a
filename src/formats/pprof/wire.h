/*
 * The wire format of protocol buffers.
 *
 * A generated decoder would build the whole message in memory, with allocations for every sample
 * and label. Walking the fields with a cursor takes none, and names the offset of a fault.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vector.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED_64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED_32 = 5,
};

enum {
    WIRE_HEAD_SIZE_MAX = 20, /* of a field without its bytes */
    WIRE_NUMBERS = 16,
};

struct wire_field {
    uint64_t number;
    enum wire_type type;
    uint64_t value;      /* the size, for WIRE_BYTES */
    struct cursor bytes; /* empty for the other types */
};

typedef VECTOR(uint64_t) number_list;

/* The two are false at the end, and if the cursor fails. The first leaves the bytes unread. */
bool wire_next_head(struct cursor *message, struct wire_field *field);
bool wire_next(struct cursor *message, struct wire_field *field);

/* Appends a repeated number, packed or not. */
bool wire_repeated(struct wire_field field, number_list *numbers);

/* The numbers in a message by their fields; 0 for those that are absent. */
struct wire_numbers {
    uint64_t of[WIRE_NUMBERS];
};

bool wire_numbers_of(struct cursor message, struct wire_numbers *numbers);

/* Leaves out 0, which is the default. */
void wire_add_number(struct buffer *message, unsigned field, uint64_t value);
/* Moves the contents of `bytes`, which is left empty. */
void wire_move_bytes(struct buffer *message, unsigned field, struct buffer *bytes);
