/* One step of the unwinder, from a frame to its caller. */
#pragma once

#include "unwind/unwinder.h"

static inline uint64_t stack_pointer(const struct unwinder *unwinder,
                                     const struct position *position)
{
    return position->registers.value[unwinder->architecture->stack_pointer];
}

/*
 * Finds the region and the site at the position's program counter. A return address comes as the
 * program keeps it, and is left without its signature and its Thumb bit.
 */
bool locate_position(const struct unwinder *unwinder, struct position *position);

/* Of a position that has been located. */
static inline struct native_frame frame_of_position(const struct unwinder *unwinder,
                                                    const struct position *position)
{
    return (struct native_frame){
        .image = position->region.image,
        .site = position->site,
        .address = position->registers.pc - position->region.bias - position->is_return,
        .function_start = position->site ? position->site->function_start : 0,
        .is_return = position->is_return,
        .is_generated = position->region.is_generated,
        .needs_plan = position->region.needs_plan,
        .bias = position->region.bias,
        .piece = position->region.piece,
        .stack_low = stack_pointer(unwinder, position),
        .stack_high = stack_pointer(unwinder, position),
    };
}

/* Tries the plan's ways in turn, and tells which one worked. */
enum gap step_by_plan(const struct unwinder *unwinder, const struct step_plan *plan,
                      const struct position *callee, struct position *caller, enum step_way *way);

/*
 * Leaves an ordinary frame as step_by_plan() would, but in place and with fewer checks. Most frames
 * go this way. False, with nothing changed, for any other. The caller is still to be located.
 */
bool step_in_place(const struct unwinder *unwinder, struct position *position);
