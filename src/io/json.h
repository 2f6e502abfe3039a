/*
 * Writes JSON into a buffer, and places its commas, brackets and line breaks.
 *
 * Each value takes a key, which is NULL inside an array and for the outermost value. A writer that
 * is zeroed and has `out` set is ready. A stream may be drained between any two calls.
 */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

struct json {
    struct buffer *out;
    bool is_compact; /* no blanks, as for a file that only programs read */
    /* Quotes a text that is not plain ASCII. NULL stands for buffer_add_json(). */
    void (*quote)(struct buffer *out, const char *text);

    bool has_items; /* the innermost open object or array */
    /* A bit for each one that is open, the innermost lowest. So at most 64 may be open. */
    uint64_t arrays, broken_into_lines;
};

/* These three open a value, which json_end() closes. */
void json_object(struct json *json, const char *key);
void json_array(struct json *json, const char *key);
/* An array that starts a line, and has a line for each item. */
void json_rows(struct json *json, const char *key);
void json_end(struct json *json);
/* Closes the outermost value, and ends its line. */
void json_finish(struct json *json);
/* Gives a line to each further item of the innermost open object or array. */
void json_break_lines(struct json *json);

/* NULL gives null. */
void json_text(struct json *json, const char *key, const char *value);
void json_number(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);
void json_real(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);
/* Starts a value of any other form, which the caller adds to the buffer that is returned. */
struct buffer *json_raw(struct json *json, const char *key);
