/*
 * Works out a value for each stack from that of its caller, so that a node of the tree of stacks is
 * looked at once, and not once for each stack through it. What a frame does to a value is its step.
 * That is worked out once for all its nodes. Zeroed and with its first fields set, a memo is ready.
 */
#pragma once

#include "profile/level.h"

struct stack_memo {
    /* `levels` are those of one frame, and may be changed. */
    uint32_t (*step_of)(struct stack_memo *memo, level_list *levels);
    /*
     * `caller` is 0 for the empty stack, and no value may be UINT32_MAX. If this is NULL, the value
     * is the innermost step that is not 0.
     */
    uint32_t (*extend)(struct stack_memo *memo, uint32_t caller, uint32_t step);
    bool hides_interpreter;

    bool met_too_deep;                 /* a stack of more than LEVELS_MAX, whose value is 0 */
    uint64_t frame_count, level_count; /* that have been extended by */
    /* By `leads_on` and stack. The values have an array of their own, which stays in the cache. */
    VECTOR(uint32_t) values[2]; /* plus one; 0 if it is not known yet */
    VECTOR(uint32_t) depths[2]; /* in levels */
    /* Plus one, and only for nodes that are hidden. See levels_hide_interpreter(). */
    VECTOR(frame_id) visible_callers[2];
    VECTOR(struct frame_summary) frames;
    VECTOR(struct frame_variants) variants;
    VECTOR(struct pending_stack) pending;
    level_list levels;
};

/* It is then ready for another profile. */
void stack_memo_free(struct stack_memo *memo);

static inline void stack_memo_prefetch(const struct stack_memo *memo, stack_id stack)
{
    if (stack < memo->values[false].count)
        __builtin_prefetch(&memo->values[false].items[stack]);
}

uint32_t stack_memo_work_out(struct stack_memo *memo, const struct profile *profile,
                             stack_id stack);

/* The profile may go on growing. */
static inline uint32_t stack_memo_find(struct stack_memo *memo, const struct profile *profile,
                                       stack_id stack)
{
    return stack < memo->values[false].count && memo->values[false].items[stack]
               ? memo->values[false].items[stack] - 1
               : stack_memo_work_out(memo, profile, stack);
}

/* In levels, of a stack that has been found. */
uint32_t stack_memo_depth(const struct stack_memo *memo, stack_id stack);
