/*
 * Decides which functions of several profiles are the same, though the program may have been
 * rebuilt, moved or renamed in between, or one profile may have lost its modules on a trip through
 * text.
 *
 * The bare name decides, and pairing.h among namesakes. Code without a symbol keeps its address
 * only if both sides have the same build of its module.
 */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/comparison/run.h"

struct matched_function {
    const char *module; /* or the source file of an interpreted function; without its folder */
    enum code_kind kind;
};

/* It borrows the strings of the profiles. */
struct matching {
    /* Each stands for one function or process of either side, or of both. 0 is the root. */
    caption_list captions;
    VECTOR(struct matched_function) functions; /* by caption */
    uint32_t **caption_of; /* by run, and by the caption of its tree; NULL ends it */
    struct string_pool strings;
};

/* A caption's `function` is only good for telling it from a process. */
struct matching matching_build(const run_list *runs, const struct call_tree *trees);
void matching_free(struct matching *matching);
