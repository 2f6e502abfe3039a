/*
 * Decides where the probes of traced functions go.
 *
 * A call's end is seen at the return instructions of its function, and of those that it jumps to.
 * A jump that cannot be followed is an escape. The call is then seen to end at its return site, in
 * the caller. On x86-64 the kernel has to single-step a return, while it can mostly emulate an
 * instruction at a return site. So a function that turns out to be hot keeps only those.
 */
#pragma once

#include "sources/probes/placement.h"

struct probed_function {
    const char *name;
    uint64_t start;
    struct address_range *parts; /* its own code first, and then what it can jump to */
    uint32_t own_count, part_count;
    uint64_t probe;  /* the address of its entry's */
    bool is_in_loop; /* that probe fires for each turn */
    bool is_stepped; /* likewise */
    bool may_escape;
    bool needs_return_sites; /* it may escape, or is hot */
    bool is_hot, has_watched_callers;
    bool keeps_returns; /* although it is hot */
    site_list returns;  /* those that it still needs */
    uint64_t recent_calls, recent_since;
    uint64_t calls, unended; /* so far */
};

struct call_plan {
    struct probed_file *file;
    function_list found;
    VECTOR(struct probed_function) functions; /* by `probe` */
    struct map returns;                       /* the offsets of those that an entry's probe is on */
    struct map return_sites;                  /* with the time from which theirs is in place */
};

struct call_planner {
    const glob_list *patterns;
    unsigned landing_flags;
    size_t room;                  /* for more functions */
    size_t left_out;              /* for lack of it */
    text_list resolvers, refused; /* names of matching functions that cannot be probed */
};

void call_planner_free(struct call_planner *planner);

/* Those of a file's functions that the patterns choose, by their own names or by the file's. */
function_list choose_functions(struct code_file *code, const glob_list *patterns);
/* Adds the sites to the file, which has to outlast the plan. */
struct call_plan *call_plan_new(struct call_planner *planner, struct probed_file *file);
void call_plan_free(struct call_plan *plan);

/* The function whose entry has a probe at this address, or NULL. */
struct probed_function *call_plan_function(const struct call_plan *plan, uint64_t probe);
/* Adds a site for a return address, unless it has one. True if it does so. */
bool call_plan_watch(const struct call_planner *planner, struct call_plan *plan, uint64_t address);

/* For the functions that may escape or are hot, as far as the file shows where they are called. */
void call_plan_watch_callers(const struct call_planner *planner, struct call_plan *plan);
/* Makes the file's provisional sites the returns that its functions still need. */
void call_plan_list_returns(struct call_plan *plan);

bool function_owns(const struct probed_function *function, uint64_t address);
bool function_jumps_to(const struct probed_function *function, uint64_t address);
