/*
 * Lines of UTF-8 from a text input with any line ends. It is UTF-16 if its byte-order mark says so.
 * A zeroed reader with `input` set is ready.
 */
#pragma once

#include "io/input.h"

enum text_encoding {
    ENCODING_UNKNOWN,
    ENCODING_UTF8,
    ENCODING_UTF16_LE,
    ENCODING_UTF16_BE
};

struct line_reader {
    struct input *input; /* borrowed */
    uint64_t number;     /* of the last line, from 1 */
    bool is_unfinished;  /* it had no line end */
    bool failed;
    enum text_encoding encoding;
    char line_end;
    struct buffer line;
};

void line_reader_free(struct line_reader *reader);

/*
 * The line has no line end, may be changed, and holds until the next call. NULL at the end, and
 * also after an error, which sets `failed`.
 */
char *line_reader_next(struct line_reader *reader, struct error *error);

/*
 * Shows the next line in place and with its end, if it has been read whole and needs no decoding.
 * It is not checked for NUL bytes. Take it with line_reader_pass() or line_reader_next().
 */
static inline bool line_reader_peek(const struct line_reader *reader, struct cursor *line)
{
    *line = input_at_hand(reader->input);
    const uint8_t *end = reader->encoding == ENCODING_UTF8
                             ? memchr(line->bytes, reader->line_end, line->size)
                             : NULL;
    line->size = end ? (size_t)(end - line->bytes) + 1 : 0;
    return end;
}

static inline void line_reader_pass(struct line_reader *reader, const struct cursor *line)
{
    input_consume(reader->input, line->size);
    reader->number++;
}

static inline size_t length_without_line_end(const char *line, size_t size)
{
    while (size && (line[size - 1] == '\n' || line[size - 1] == '\r'))
        size--;
    return size;
}

/* The next part of the text instead, of any length. It is empty at the end, and holds likewise. */
bool line_reader_next_block(struct line_reader *reader, struct cursor *block, struct error *error);

/* Whether the first character that is no blank or line end is one of these. */
bool head_starts_with_any(struct cursor head, const char *characters);
/* For recognizers: the start of an input as UTF-8, which the caller frees. NULL if it is binary. */
char *text_of_head(struct cursor head);
/* The same, but at most so many lines. */
char *text_of_first_lines(struct cursor head, size_t count);

/* These shorten a text in place: by its blanks, and by a suffix if it has that. */
void trim_end(char *text);
bool cut_suffix(char *text, const char *suffix);
