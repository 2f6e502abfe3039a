/*
 * The table of file formats, and what a reader or a writer must provide.
 *
 * To add a format: write its file, add its row in format.c, and describe it in docs/formats.md.
 */
#pragma once

#include "formats/input.h"
#include "formats/stream.h"
#include "profile/totals.h"

/* One input being read. A frame must have its name before an event uses it. */
struct reading {
    struct input *input;
    struct profile *profile;
    struct sink *sink;
    remark_list *warnings;
};

/* For what is wrong with an input that can still be used. Outputs carry it as a note. */
void reading_warn(struct reading *reading, const char *format, ...) PRINTF_LIKE(2, 3);

/* A writer that takes the events one by one. Embed it. */
struct event_writer {
    struct sink sink;
    bool (*finish)(struct event_writer *writer, struct error *error);
    void (*free)(struct event_writer *writer);
};

struct format {
    const char *name; /* for --to */
    const char *description;
    const char *file_names[2]; /* globs */
    bool is_recording;         /* binary, private, and with the interpreter's frames kept */

    /* NULL if it cannot be read. `head` is the start of the input, FORMAT_HEAD_SIZE at most. */
    bool (*recognize)(struct cursor head);
    bool (*read)(struct reading *reading, struct error *error);

    /* At most one of these. The writer borrows the profile and the stream. */
    void (*write_totals)(const struct totals *totals, struct stream *stream);
    struct event_writer *(*new_writer)(const struct profile *profile, struct stream *stream);
};

#define FORMAT_HEAD_SIZE ((size_t)1 << 20)

/* The format called `name`, or if that is NULL the one that the path's ending stands for. */
const struct format *format_for_output(const char *path, const char *name, struct error *error);
const struct format *format_of_input(struct input *input, struct error *error);

/* One line for each format, for --help. */
void describe_formats(struct buffer *text);
