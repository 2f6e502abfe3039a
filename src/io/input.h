/*
 * The bytes of one input, from a file or a pipe, with gzip and zstd undone on the way.
 * Errors do not name the file: whoever opened it adds `name`.
 */
#pragma once

#include "io/decompressor.h"
#include "io/progress.h"

struct input {
    const char *name; /* borrowed */
    bool ended;       /* there is no more than input_peek() shows */
    bool cut;         /* the compressed stream stopped short */
    /* It follows input_peek(). A reader that uses input_as_file() updates it itself. */
    struct progress progress;
    uint64_t bytes_read, file_size; /* before decompression; the size is 0 for a pipe */

    int descriptor, spool;
    bool is_plain_file; /* the descriptor can be read at any offset */
    struct decompressor *decompressor;
    struct buffer raw;
    struct cursor compressed; /* over `raw` */
    struct buffer window;
    size_t position; /* in `window` */
};

/* "-" is standard input. The input must be closed even if opening fails. */
bool input_open(struct input *input, const char *path, struct error *error);
/* Reads from the start of a file that is already open. The descriptor stays the caller's. */
bool input_open_descriptor(struct input *input, int descriptor, const char *name,
                           struct error *error);
void input_close(struct input *input);

/* Shows at least `wanted` bytes, unless the input ends first. They hold until the next call. */
bool input_peek(struct input *input, size_t wanted, struct cursor *bytes, struct error *error);

/* What has been read and not consumed, which may be nothing. */
static inline struct cursor input_at_hand(const struct input *input)
{
    return cursor_over(input->window.bytes + input->position, input->window.size - input->position);
}

/* Steps over bytes that have been shown. */
static inline void input_consume(struct input *input, size_t size)
{
    input->position += size;
}

/*
 * For readers that need random access, before anything is consumed: a descriptor of the whole
 * content, which the input owns, or -1. What is not a plain file is copied to a temporary one.
 */
int input_as_file(struct input *input, struct error *error);
