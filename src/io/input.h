/*
 * The bytes of one input, from a file or a pipe, with gzip and zstd undone on the way.
 * Errors do not name the file: whoever opened it adds `name`.
 */
#pragma once

#include "io/decompressor.h"
#include "io/progress.h"

struct input {
    const char *name;   /* borrowed */
    bool ended;         /* there is no more than input_peek() shows */
    bool cut;           /* the compressed stream stopped short */
    bool big_endian;    /* of the cursors that it gives; the reader may set it */
    bool is_read_twice; /* likewise, for the progress */
    struct progress progress;
    uint64_t bytes_read, file_size; /* before decompression; the size is 0 for a pipe */

    int descriptor;     /* as it was opened */
    int source;         /* that is read: the same, or a copy that input_as_file() has made */
    bool is_plain_file; /* the source can be read at any offset */
    struct decompressor *decompressor;
    struct buffer raw;
    struct cursor compressed; /* over `raw` */
    struct buffer window;
    uint64_t window_offset;
    size_t position; /* in `window` */
};

/* "-" is standard input. The input must be closed even if opening fails. */
bool input_open(struct input *input, const char *path, struct error *error);
/* Reads from the start of a file that is already open. The descriptor stays the caller's. */
bool input_open_descriptor(struct input *input, int descriptor, const char *name,
                           struct error *error);
void input_close(struct input *input);

/* Consumes `size` bytes and shows them. If there are fewer, it leaves them and the cursor fails. */
bool input_take(struct input *input, size_t size, struct cursor *bytes, struct error *error);

/* Of the next byte, after decompression. */
static inline uint64_t input_offset(const struct input *input)
{
    return input->window_offset + input->position;
}

/* What has been read and not consumed, which may be nothing. */
static inline struct cursor input_at_hand(const struct input *input)
{
    return cursor_over(input->window.bytes + input->position, input->window.size - input->position);
}

/* For input_peek(). */
bool input_fill(struct input *input, size_t wanted, struct error *error);

/* Shows at least `wanted` bytes, unless the input ends first. They hold until the next call. */
static inline bool input_peek(struct input *input, size_t wanted, struct cursor *bytes,
                              struct error *error)
{
    if (input->window.size - input->position < wanted && !input_fill(input, wanted, error))
        return false;
    *bytes = input_at_hand(input);
    bytes->origin = input_offset(input);
    bytes->big_endian = input->big_endian;
    return true;
}

/* Steps over bytes that have been shown. */
static inline void input_consume(struct input *input, size_t size)
{
    input->position += size;
}

/*
 * For readers that need random access, before anything is consumed: makes the source a plain file,
 * by way of a temporary copy if it is none.
 */
bool input_as_file(struct input *input, struct error *error);
/* For a plain file, or an input that one input_peek() has shown to its end. */
void input_rewind(struct input *input);

/* Reads part of a file into `memory`, and points `bytes` at it. Its other fields stay. */
bool read_at(int descriptor, uint64_t offset, size_t size, struct buffer *memory,
             struct cursor *bytes, struct error *error);
/* A scratch file without a name, which vanishes when the caller closes it; or -1. */
int temporary_file_open(struct error *error);
