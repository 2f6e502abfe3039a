/* One step of the unwinder, from a frame to its caller. */
#pragma once

#include "unwind/unwinder.h"

/* What stays the same for all steps through one stack. */
struct walk {
    const struct unwinder *unwinder;
    struct code_finder *finder;
    const struct stack_memory *memory;
};

static inline uint64_t stack_pointer(const struct walk *walk, const struct position *position)
{
    return position->registers.value[walk->unwinder->architecture->stack_pointer];
}

/* Finds the code at the position's program counter. */
static inline bool locate(const struct walk *walk, struct position *position)
{
    if (!code_finder_locate(walk->finder, walk->unwinder->architecture, &position->registers.pc,
                            position->is_return, &position->region, &position->site))
        return false;
    if (position->site)
        position->is_return = position->site->is_return;
    return true;
}

/* Tries the plan's ways in turn, and tells which one worked. */
enum gap step_by_plan(const struct walk *walk, const struct step_plan *plan,
                      const struct position *callee, struct position *caller, enum step_way *way);

/*
 * Leaves an ordinary frame as step_by_plan() would, but in place and with fewer checks. Most frames
 * go this way. False, with nothing changed, for any other. The caller is still to be located.
 */
bool step_in_place(const struct walk *walk, struct position *position);
