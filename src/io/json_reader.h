/*
 * Reads JSON of any size with yajl, and hands over the values at the places that are asked for.
 *
 * A place is named by the keys that lead to it, with "[]" for the items of an array:
 * "nodes[].callFrame.url". All other values are passed over, as is null.
 */
#pragma once

#include "io/input.h"

enum json_kind {
    JSON_NUMBER,
    JSON_TEXT,
    JSON_OBJECT,
    JSON_ARRAY,
};

struct json_place {
    const char *path;
    enum json_kind kind; /* any other is an error */
};

struct json_value {
    size_t place;       /* its position among them */
    bool is_end;        /* an object or an array comes twice: as it opens, and as it closes */
    long double number; /* on 64-bit machines it holds any 64-bit integer */
    const char *text;   /* borrowed for the call */
};

/* Embed it. The reader adds the offset to an error of `take`. */
struct json_listener {
    const struct json_place *places;
    size_t place_count;
    bool (*take)(struct json_listener *listener, const struct json_value *value,
                 struct error *error);
};

bool json_read(struct input *input, struct json_listener *listener, struct error *error);
/* For recognizers: whether the start of an input is JSON with a value at one of these places. */
bool json_head_has(struct cursor head, const struct json_place *places, size_t count);

/* False unless it is a whole number from 0 to UINT32_MAX - 1. */
static inline bool json_as_index(const struct json_value *value, uint32_t *index)
{
    *index = value->number >= 0 && value->number < UINT32_MAX ? (uint32_t)value->number : 0;
    return *index == value->number;
}
