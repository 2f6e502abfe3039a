/*
 * Works out a value for each stack from that of its caller, so that a node of the tree of stacks is
 * looked at once, and not once for each stack through it. What a frame does to a value is its step.
 * That is worked out once for all its nodes. Zeroed and with its first fields set, a memo is ready.
 */
#pragma once

#include "base/map.h"
#include "profile/level.h"

/* What is hidden of a frame can depend on what it calls, so a stack has up to two of these. */
struct stack_note {
    uint32_t value_plus_one;    /* 0 if it is not known yet */
    uint32_t depth : 21;        /* in levels */
    uint32_t visible_kind : 3;  /* the enum caller_kind of its innermost frame that is shown */
    uint32_t leads_on : 1;      /* see levels_hide_interpreter() */
    uint32_t heeds_callees : 1; /* or else this is the stack's only note */
};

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
    VECTOR(struct stack_note) stacks;
    size_t announced;          /* see look_ahead() */
    struct map second_values;  /* notes by stack, for the few that have both */
    struct map method_modules; /* by stack and `leads_on`, where the visible frame is a method */
    VECTOR(uint8_t) functions; /* see leads_on_of() */
    VECTOR(struct frame_summary) frames;
    VECTOR(struct frame_variants) variants;
    VECTOR(struct pending_stack) pending;
    level_list levels;
};

/* It is then ready for another profile. */
void stack_memo_free(struct stack_memo *memo);

static inline void stack_memo_prefetch(const struct stack_memo *memo, stack_id stack)
{
    if (stack < memo->stacks.count)
        __builtin_prefetch(&memo->stacks.items[stack]);
}

uint32_t stack_memo_work_out(struct stack_memo *memo, const struct profile *profile,
                             stack_id stack);

/* The profile may go on growing. */
static inline uint32_t stack_memo_find(struct stack_memo *memo, const struct profile *profile,
                                       stack_id stack)
{
    struct stack_note note =
        stack < memo->stacks.count ? memo->stacks.items[stack] : (struct stack_note){0};
    return note.value_plus_one && !note.leads_on ? note.value_plus_one - 1
                                                 : stack_memo_work_out(memo, profile, stack);
}

/* In levels, of a stack that has been found. */
uint32_t stack_memo_depth(const struct stack_memo *memo, stack_id stack);
