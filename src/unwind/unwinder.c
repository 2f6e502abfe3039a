#include "unwind/unwinder.h"

#include "unwind/step.h"

void unwinder_free(struct unwinder *unwinder)
{
    vector_free(&unwinder->frames);
    vector_free(&unwinder->strays);
    arena_free(&unwinder->arena);
}

void unwinder_set_architecture(struct unwinder *unwinder, const struct architecture *architecture)
{
    if (unwinder->architecture == architecture)
        return;
    unwinder->architecture = architecture;
    arena_free(&unwinder->arena);
    struct rule_set rules = frame_record_rules(architecture);
    unwinder->frame_pointer_site = site_new(&unwinder->arena, SITE_INFERRED, &rules);
}

static struct step_plan plan_for(const struct unwinder *unwinder, const struct position *position)
{
    struct step_plan plan = {0};
    size_t depth = unwinder->frames.count - 1;
    if (position->region.needs_plan)
        unwinder->finder->plan(unwinder->finder, position,
                               depth ? unwinder->frames.items[depth - 1].piece : NULL, &plan);
    else
        step_plan_add(&plan, position->region.is_generated ? STEP_BY_FRAME_POINTER : STEP_BY_TABLE);
    plan.is_root |= plan.attempts[0].way == STEP_BY_TABLE && position->site &&
                    position->site->kind == SITE_ROOT;
    return plan;
}

/* Whether clone() has just made this thread, given that it seems to have no caller. */
static bool is_new_thread(const struct unwinder *unwinder, const struct position *position)
{
    uint64_t result;
    return position->site && position->site->may_be_new_thread &&
           register_get(&position->registers, unwinder->architecture->result_register, &result) &&
           result == 0;
}

/* Moves from the latest frame to its caller, or else gives the reason to end. */
static bool leave_by_plan(struct unwinder *unwinder, struct position *position, enum gap *gap)
{
    struct step_plan plan = plan_for(unwinder, position);
    struct native_frame *frame = vector_last(&unwinder->frames);
    *gap = GAP_NONE;
    /* A new thread has its parent's link register, so a step from there would not fail. */
    if (plan.is_root ||
        (unwinder->architecture->link_register && is_new_thread(unwinder, position)))
        return false;
    struct position caller = {0};
    enum gap failure = step_by_plan(unwinder, &plan, position, &caller, &frame->way);
    if (failure == GAP_STACK_CUT && plan.may_switch_stacks)
        unwinder->other_stack = position->registers.value[unwinder->architecture->frame_pointer];
    if (failure != GAP_NONE) {
        *gap = is_new_thread(unwinder, position) ? GAP_NONE : failure;
        return false;
    }
    if (!position->site || !position->site->signal_frame)
        frame->stack_high = stack_pointer(unwinder, &caller);
    *position = caller;
    return true;
}

enum gap unwind(struct unwinder *unwinder, const struct registers *registers, size_t limit)
{
    struct position position = {.registers = *registers};
    unwinder->frames.count = 0;
    unwinder->other_stack = 0;
    if (!locate_position(unwinder, &position)) {
        position.region = (struct code_region){0};
        vector_push(&unwinder->frames, frame_of_position(unwinder, &position));
        return GAP_NO_FILE;
    }
    while (unwinder->frames.count < limit) {
        vector_push(&unwinder->frames, frame_of_position(unwinder, &position));
        enum gap gap;
        if (step_in_place(unwinder, &position)) {
            if (!locate_position(unwinder, &position))
                return GAP_BAD_FRAME;
            vector_last(&unwinder->frames)->way = STEP_BY_TABLE;
            vector_last(&unwinder->frames)->stack_high = stack_pointer(unwinder, &position);
        } else if (!leave_by_plan(unwinder, &position, &gap)) {
            return gap;
        }
    }
    return GAP_TOO_MANY_FRAMES;
}
