/* Tells the code that the author of a Python program can change from that which it only uses. */
#pragma once

#include "analysis/tally.h"

enum author {
    AUTHOR_UNKNOWN, /* native code outside Python's packages, the kernel, and what is no code */
    AUTHOR_OWN,
    AUTHOR_LIBRARY,  /* an installed package, the standard library or the interpreter */
    AUTHOR_IMPORTER, /* what only stands between an import or `python -m` and the module */
};

struct authorship {
    enum author *by_function;
    bool has_own;
    /* If no code of the user's has run, the installed package that was started takes its place. */
    char *package;
    bool seeks_package; /* see authorship_of_stacks() */
};

/* Of the functions in the stacks of the event. */
struct authorship authorship_of(const struct profile *profile, const struct event_tally *event);
/* The same in steps. `is_present` is by stack, and is changed. */
struct authorship authorship_of_stacks(const struct profile *profile, bool *is_present);
/*
 * If that has set `seeks_package`, the first of these gives a function for each stack, and the
 * second takes the weight of each function's stacks. The caller frees both arrays.
 */
function_id *authorship_entry_points(const struct profile *profile);
void authorship_seek_package(struct authorship *authorship, const struct profile *profile,
                             const uint64_t *weights);
void authorship_free(struct authorship *authorship);

/*
 * Whether a function is only on the way to a module, given whether its caller is. The builtins that
 * the importer calls are, up to the next Python function.
 */
bool is_part_of_import(const struct function *function, enum author author, bool is_caller_part);
/* Whether its name tells a reader something, unlike an address or a gap. */
bool is_worth_naming(const struct function *function);
