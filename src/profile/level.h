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

static inline uint32_t frame_level_count(const struct profile *profile, frame_id frame)
{
    return (uint32_t)max_u64(profile->frames.items[frame].location_count, 1);
}

/* Replaces the list by the levels of a frame, outermost first. An unnamed one has function 0. */
void levels_of_frame(const struct profile *profile, frame_id frame, level_list *levels);
bool fail_too_deep(struct error *error);

/* Few rows of a file can stand for a vast tree, by sharing a deep stack or a frame's inlining. */
static inline uint64_t tree_size_limit(uint64_t rows)
{
    return (4 << 20) + 256 * rows;
}

bool fail_too_large_a_tree(struct error *error, uint64_t limit);

/* Whether levels_hide_interpreter() can have anything to hide. */
bool profile_has_interpreter(const struct profile *profile);
/* False if it has nothing to hide of this frame, wherever that stands. */
bool frame_may_be_hidden(const struct profile *profile, frame_id frame);

/* All that the nearest shown frame above means to what is hidden. */
enum caller_kind {
    CALLER_NONE,
    CALLER_ORDINARY,
    CALLER_INTERPRETED,
    CALLER_AT_CALL,   /* interpreted, and at a call instruction */
    CALLER_MACHINERY, /* or the collector */
    CALLER_METHOD,    /* for this kind, its module matters too */
};

struct visible_caller {
    enum caller_kind kind;
    module_id module;
};

struct visible_caller visible_caller_of(const struct profile *profile, frame_id frame);

/* For a level that is not inside plumbing. ROLE_UNNAMED also depends on the modules. */
static inline bool role_is_hidden(enum function_role role, enum caller_kind caller, bool leads_on)
{
    /* A bit for each kind of caller under which it is. */
    static const uint8_t hidden_under[ROLE_COUNT] = {
        [ROLE_PLUMBING] = UINT8_MAX,
        [ROLE_HELPER] = 1 << CALLER_INTERPRETED | 1 << CALLER_AT_CALL,
        /* An address says less than the name of the builtin, method or collector that it serves. */
        [ROLE_ANONYMOUS] = 1 << CALLER_INTERPRETED | 1 << CALLER_MACHINERY | 1 << CALLER_METHOD,
        /* In a sample without a call chain, it has nobody to give its time to. */
        [ROLE_GLUE] = UINT8_MAX - (1 << CALLER_NONE),
    };
    return (hidden_under[role] >> caller & 1) | ((role == ROLE_ANONYMOUS) & leads_on);
}

/*
 * Marks the levels of one frame that are an interpreter's own workings, going by each function's
 * role, and tells whether any is left. `caller` is the nearest frame above that is shown.
 * `leads_on` is function_leads_on() of its callee's real function, or false for a leaf.
 */
bool levels_hide_interpreter(const struct profile *profile, level_list *levels,
                             struct visible_caller caller, bool leads_on);
/* Whether interpreter code above this function is only on its way to call something. */
bool function_leads_on(const struct profile *profile, function_id id, bool callee_leads_on);
/* False if `leads_on` makes no difference to the frame and its callers. */
bool frame_heeds_callees(const struct profile *profile, frame_id frame);

/* Whether a module of this name is part of the C library. */
bool is_c_library(const char *module_name);

/* The path of a function's module, or of its source file if it is interpreted. May be "". */
const char *function_origin(const struct profile *profile, const struct function *function);
