/*
 * Works out a value for each stack from that of its caller, so that a frame is looked at once, and
 * not once for each stack through it. Zeroed and with its first fields set, it is ready.
 */
#pragma once

#include "profile/level.h"

struct memoized_stack {
    uint32_t value;
    uint32_t depth;          /* in levels; 0 if the stack is empty, or not worked out yet */
    frame_id visible_caller; /* see levels_hide_interpreter() */
};

struct pending_stack {
    stack_id stack;
    bool leads_on;
};

/* What the walk asks of a frame at each of its nodes. The profile has it three pointers away. */
struct frame_summary {
    function_id function;
    uint32_t level_count : 30; /* 0 if it is not known yet */
    uint32_t heeds_callees : 1;
    uint32_t is_plain : 1; /* it is one function, and no interpreter's */
};

struct stack_memo {
    /* `caller` is 0 for the empty stack. `levels` are those of one frame, and may be changed. */
    uint32_t (*extend)(struct stack_memo *memo, uint32_t caller, level_list *levels);
    bool hides_interpreter;

    uint64_t frame_count, level_count;      /* that have been extended by */
    VECTOR(struct memoized_stack) known[2]; /* by `leads_on` and stack */
    VECTOR(struct frame_summary) frames;
    VECTOR(struct pending_stack) pending;
    level_list levels;
};

/* It is then ready for another profile. */
void stack_memo_free(struct stack_memo *memo);

static inline void stack_memo_prefetch(const struct stack_memo *memo, stack_id stack)
{
    if (stack < memo->known[false].count)
        __builtin_prefetch(&memo->known[false].items[stack]);
}

/* The profile may go on growing. Past LEVELS_MAX the value is 0, and the depth only says so. */
struct memoized_stack stack_memo_find(struct stack_memo *memo, const struct profile *profile,
                                      stack_id stack);
