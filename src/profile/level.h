/* A stack spelled out, with one level for each function in it, inlined or not. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct level {
    frame_id frame;
    uint32_t inline_depth; /* the position among the frame's locations; 0 for the real function */
    function_id function;
    bool hidden;
};

typedef VECTOR(struct level) level_list;

enum {
    LEVELS_MAX = 1 << 20
};

/*
 * Replaces the list by the levels of `stack`, outermost first. An unnamed frame has function 0.
 * False, and empty, for more than LEVELS_MAX, which no stack has that has passed a view.
 */
bool levels_of_stack(const struct profile *profile, stack_id stack, level_list *levels);
bool fail_too_deep(struct error *error);

/* Whether levels_hide_interpreter() can have anything to hide. */
bool profile_has_interpreter(const struct profile *profile);
/* Marks the levels that are an interpreter's own workings, going by each function's role. */
void levels_hide_interpreter(const struct profile *profile, level_list *levels);

/* Whether a module of this name is part of the C library. */
bool is_c_library(const char *module_name);

/* The path of a function's module, or of its source file if it is interpreted. May be "". */
const char *function_origin(const struct profile *profile, const struct function *function);
