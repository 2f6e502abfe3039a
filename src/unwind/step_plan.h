/* How to leave a frame whose code has no unwind table, or one that does not tell all. */
#pragma once

#include "unwind/frame_shape.h"

enum step_way {
    STEP_BY_FRAME_POINTER,
    STEP_BY_SIZE, /* only where calls put their return address on the stack */
    STEP_BY_TABLE,
    STEP_BY_RULES, /* inferred from generated code */
};

struct site;

struct step_attempt {
    enum step_way way;
    struct frame_shape shape; /* for STEP_BY_SIZE */
    const struct site *rules; /* for STEP_BY_RULES */
    /* They may be those of a jump within a frame, where the stack is aligned as it is for a call.
     */
    bool checks_alignment;
    bool is_certain; /* the caller needs no proof */
};

enum {
    STEP_ATTEMPTS_MAX = 3
};

struct step_plan {
    /* The first that leads to a plausible caller is taken. */
    struct step_attempt attempts[STEP_ATTEMPTS_MAX];
    size_t count;
    /* How far below the frame pointer the caller's stack pointer is kept, or 0 if it is not. */
    uint32_t stack_pointer_slot;
    bool is_root;
    bool is_trusted; /* the return address need not follow a call */
    /* The code may leave the frame pointer alone, or use the register for something else. */
    bool doubts_frame_pointer;
    bool may_switch_stacks;
    bool caller_was_interrupted; /* its address is not a return address */
};

static inline void step_plan_add(struct step_plan *plan, enum step_way way)
{
    plan->attempts[plan->count++] = (struct step_attempt){.way = way};
}

static inline void step_plan_add_size(struct step_plan *plan, uint32_t size, uint32_t saved_at)
{
    plan->attempts[plan->count++] =
        (struct step_attempt){.way = STEP_BY_SIZE, .shape = {.size = size, .saved_at = saved_at}};
}
