/* What the user chose to see. A zeroed set keeps every sample. view.h applies it. */
#pragma once

#include "analysis/labels/keys.h"
#include "base/error.h"
#include "base/vector.h"

#include <regex.h>

#define EVERY_WAIT ((1U << WAIT_COUNT) - 1 - (1U << WAIT_NONE))

typedef text_list glob_list;

/* A pattern that begins with this is sought in the name of a function's package. */
#define PACKAGE_PATTERN "package="

struct pattern {
    const char *text;
    regex_t *compiled;
};

typedef VECTOR(struct pattern) pattern_list;

/* Texts are borrowed. Within one list, any entry may match. */
struct filters {
    const char *event;
    VECTOR(int32_t) pids;
    glob_list threads;
    const char *time;            /* as it was given, or NULL */
    uint64_t time_from, time_to; /* nanoseconds from the start; the end is excluded */
    unsigned waits;              /* a bit for each `enum wait` that is kept; 0 for all */
    key_list where, where_code;  /* the second has the keys that depend on what is hidden */
    key_list by;
    pattern_list focus, hide;
    glob_list modules;
    bool all_frames;
    bool lines;
    bool arguments;                    /* show those of the command, and not only its program */
    VECTOR(const char *) source_paths; /* "FOLDER" or "OLD=NEW", for process/source/finder.h */
};

void filters_free(struct filters *filters);

/* Lists the keywords of the waits whose bits are set. */
void describe_waits(struct buffer *text, unsigned waits, const char *separator);
/* A POSIX extended regular expression. */
bool pattern_list_add(pattern_list *list, const char *text, struct error *error);

static inline bool filters_drop_frames(const struct filters *filters)
{
    return filters->hide.count || filters->modules.count;
}

/* Whether they may leave out a sample or a frame, beyond the interpreter's own. */
static inline bool filters_drop_anything(const struct filters *filters)
{
    return filters->event || filters->pids.count || filters->threads.count || filters->time ||
           filters->waits || filters->where.count || filters->where_code.count ||
           filters->focus.count || filters_drop_frames(filters);
}

/*
 * A copy that keeps the same samples, or more, with all their frames. It borrows; do not free it.
 */
struct filters filters_for_whole_stacks(const struct filters *filters);

/*
 * Whether --where or --by needs the values of this label. True for NULL, which stands for an output
 * that holds all labels.
 */
bool filters_need_label(const struct filters *filters, const char *label);
bool filters_have_pid(const struct filters *filters, int32_t pid);
bool pattern_list_matches(const pattern_list *list, const char *text);
bool pattern_list_matches_package(const pattern_list *list, const char *package);
bool glob_list_matches(const glob_list *list, const char *text);

/* The options that drop samples or frames, as on a command line. The caller frees the text. */
char *filters_describe(const struct filters *filters);
