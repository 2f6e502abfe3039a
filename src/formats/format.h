/*
 * The table of file formats, and what a reader or a writer must provide.
 *
 * docs/internals/architecture.md has the steps for adding one.
 */
#pragma once

#include "analysis/filter/view.h"
#include "analysis/totals.h"
#include "io/input.h"
#include "io/output_folder.h"
#include "io/stream.h"

/* Where readers find the binaries that a file only refers to. NULL for what is not given. */
struct reader_options {
    const char *exe;
    const char *symfs;    /* a folder that stands for the root of the recorded machine */
    const char *kallsyms; /* a copy of its /proc/kallsyms */
};

/* One input being read. A frame must have its name before an event uses it. */
struct reading {
    struct input *input;
    struct profile *profile;
    struct sink *sink;
    remark_list *warnings;
    const struct reader_options *options;
    bool only_totals;   /* no output needs single events, or the addresses of named frames */
    bool allows_strays; /* every output takes them, and nothing else looks at the stacks */
    bool wants_code;    /* some output shows or keeps instructions */
    bool omits_lines;   /* nothing needs the lines of frames; those of functions are still needed */
    /* A label that these do not need keeps only its key, so that its values take no memory. */
    const struct filters *label_filters;
    /* Or NULL. A reader may say which stack an event will soon have, which hides a cache miss. */
    void (*expect_stack)(struct sink *sink, stack_id stack);
};

/* For what is wrong with an input that can still be used. Outputs carry it as a note. */
void reading_warn(struct reading *reading, const char *format, ...) PRINTF_LIKE(2, 3);

/* Choices for the formats that have any. A zeroed set is the default. */
struct writer_options {
    bool task_events; /* --all */
    bool wall_clock;  /* --tod */
    bool as_cycles;
    bool as_lttng;
    bool no_source;
};

/* One output being written event by event. It outlives its writer. */
struct writing {
    const char *name;              /* for messages */
    const struct profile *profile; /* grows as events come; every frame in it has a name */
    struct stream *stream;         /* for a file */
    struct output_folder *folder;  /* for a folder */
    const struct filters *filters; /* already applied to the events */
    const struct writer_options *options;
    remark_list *warnings;
    bool lacks_times; /* only during `finish`: there were samples or calls, and all at time 0 */
    /* Only during `finish`: the chosen event and its sums, with ids of another profile. */
    const struct totals *totals;
    type_id chosen; /* the type of those, which has the same id in both profiles */
};

/* For what an output that can still be written leaves out or changes. */
void writing_warn(const struct writing *writing, const char *format, ...) PRINTF_LIKE(2, 3);

/*
 * A writer that takes the events one by one. Embed it. A failure of `accept` ends every output,
 * and one of `finish` only this one. `finish` may be NULL. The stream is drained after each event.
 */
struct event_writer {
    struct sink sink;
    bool (*finish)(struct event_writer *writer, struct error *error);
    void (*free)(struct event_writer *writer);
};

struct format {
    const char *name; /* for --to */
    const char *description;
    const char *file_names[2]; /* globs */
    bool is_recording;         /* binary and private */
    bool has_code; /* the instructions of hot functions, unless it is written with --no-source */
    bool has_every_event; /* not only the one that --event chooses */
    bool needs_times;    /* it has a time axis: sums never reach it, and the user is told of them */
    bool omits_lines;    /* it has no lines of frames, unless --lines asks for them */
    bool takes_strays;   /* of samples: see profile/event.h */
    unsigned view_flags; /* what `new_writer` needs beyond the filtered events */
    part_recognizer *recognize_part; /* set if it is written as a folder */

    /* NULL if it cannot be read. `head` is the start of the input, FORMAT_HEAD_SIZE at most. */
    bool (*recognize)(struct cursor head);
    bool (*read)(struct reading *reading, struct error *error);

    /* At most one of these. */
    void (*write_totals)(const struct totals *totals, struct stream *stream);
    struct event_writer *(*new_writer)(const struct writing *writing);
};

#define FORMAT_HEAD_SIZE ((size_t)1 << 20)

/* The format called `name`, or if that is NULL the one that the path's ending stands for. */
const struct format *format_for_output(const char *path, const char *name, struct error *error);
const struct format *format_of_input(struct input *input, struct error *error);

/* One line for each format, for --help. */
void describe_formats(struct buffer *text);
/* The short form, with a heading, for a command that only writes. */
void describe_output_endings(struct buffer *text);
