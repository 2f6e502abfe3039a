/* The part of Python's marshal format that pstats files use, read as a stream. */
#pragma once

#include "io/input.h"
#include "profile/profile.h"

enum marshal_kind {
    MARSHAL_OTHER,
    MARSHAL_NUMBER,
    MARSHAL_TEXT,
    MARSHAL_TUPLE,
    MARSHAL_DICTIONARY, /* its keys and values follow, and then an end */
    MARSHAL_END,
};

enum {
    MARSHAL_ITEMS_MAX = 5
};

struct marshal_value {
    enum marshal_kind kind;
    uint32_t count; /* of a tuple's items */
    union {
        double number;
        const char *text;                  /* the profile's */
        const struct marshal_value *items; /* numbers and texts; the last may open a dictionary */
    };
};

/* Zeroed and with the first two set, it is ready. */
struct marshal_reader {
    struct input *input;
    struct profile *profile;
    VECTOR(struct marshal_value) shared; /* what later values may refer to */
    struct arena arena;
};

void marshal_reader_free(struct marshal_reader *reader);

/* The value holds as long as the reader. */
bool marshal_next(struct marshal_reader *reader, struct marshal_value *value, struct error *error);
/* Names the present offset. */
bool marshal_fail(const struct marshal_reader *reader, const char *problem, struct error *error);

/* Whether the input starts as a dictionary whose first key is a tuple that starts with a text. */
bool marshal_starts_table(struct cursor head);
