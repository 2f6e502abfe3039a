#include "unwind/unwinder.h"

#include "unwind/step.h"

void unwinder_init(struct unwinder *unwinder, const struct architecture *architecture)
{
    *unwinder = (struct unwinder){.architecture = architecture};
    struct rule_set rules;
    architecture->frame_pointer_rules(&rules);
    unwinder->frame_pointer_site = site_new(&unwinder->arena, SITE_INFERRED, &rules);
}

void unwinder_free(struct unwinder *unwinder)
{
    vector_free(&unwinder->frames);
    arena_free(&unwinder->arena);
}

void unwinder_switch(struct unwinder *unwinder, const struct architecture *architecture)
{
    if (unwinder->architecture == architecture)
        return;
    unwinder_free(unwinder);
    unwinder_init(unwinder, architecture);
}

static struct step_plan plan_for(const struct walk *walk, const struct position *position)
{
    struct step_plan plan = {0};
    const struct unwinder *unwinder = walk->unwinder;
    size_t depth = unwinder->frames.count - 1;
    if (position->region.needs_plan)
        walk->finder->plan(walk->finder, position,
                           depth ? unwinder->frames.items[depth - 1].piece : NULL, &plan);
    else
        step_plan_add(&plan, position->region.is_generated ? STEP_BY_FRAME_POINTER : STEP_BY_TABLE);
    plan.is_root |= plan.attempts[0].way == STEP_BY_TABLE && position->site &&
                    position->site->kind == SITE_ROOT;
    return plan;
}

/* Whether clone() has just made this thread, given that it seems to have no caller. */
static bool is_new_thread(const struct walk *walk, const struct position *position)
{
    uint64_t result;
    return position->site && position->site->may_be_new_thread &&
           register_get(&position->registers, walk->unwinder->architecture->result_register,
                        &result) &&
           result == 0;
}

static struct native_frame frame_at(const struct walk *walk, const struct position *position)
{
    return (struct native_frame){
        .image = position->region.image,
        .site = position->site,
        .address = position->registers.pc - position->region.bias - position->is_return,
        .function_start = position->site ? position->site->function_start : 0,
        .is_return = position->is_return,
        .is_generated = position->region.is_generated,
        .bias = position->region.bias,
        .piece = position->region.piece,
        .stack_low = stack_pointer(walk, position),
        .stack_high = stack_pointer(walk, position),
    };
}

/* Moves from the latest frame to its caller, or else gives the reason to end. */
static bool leave_by_plan(struct unwinder *unwinder, const struct walk *walk,
                          struct position *position, enum gap *gap)
{
    struct step_plan plan = plan_for(walk, position);
    struct native_frame *frame = vector_last(&unwinder->frames);
    *gap = GAP_NONE;
    /* A new thread has its parent's link register, so a step from there would not fail. */
    if (plan.is_root || (unwinder->architecture->link_register && is_new_thread(walk, position)))
        return false;
    struct position caller = {0};
    enum gap failure = step_by_plan(walk, &plan, position, &caller, &frame->way);
    if (failure == GAP_STACK_CUT && plan.may_switch_stacks)
        unwinder->other_stack = position->registers.value[unwinder->architecture->frame_pointer];
    if (failure != GAP_NONE) {
        *gap = is_new_thread(walk, position) ? GAP_NONE : failure;
        return false;
    }
    if (!position->site || !position->site->signal_frame)
        frame->stack_high = stack_pointer(walk, &caller);
    *position = caller;
    return true;
}

enum gap unwind(struct unwinder *unwinder, struct code_finder *finder,
                const struct registers *registers, const struct stack_memory *memory, size_t limit)
{
    const struct walk walk = {unwinder, finder, memory};
    struct position position = {.registers = *registers};
    unwinder->frames.count = 0;
    unwinder->other_stack = 0;
    if (!locate(&walk, &position)) {
        position.region = (struct code_region){0};
        vector_push(&unwinder->frames, frame_at(&walk, &position));
        return GAP_NO_FILE;
    }
    while (unwinder->frames.count < limit) {
        vector_push(&unwinder->frames, frame_at(&walk, &position));
        enum gap gap;
        if (step_in_place(&walk, &position)) {
            if (!locate(&walk, &position))
                return GAP_BAD_FRAME;
            vector_last(&unwinder->frames)->way = STEP_BY_TABLE;
            vector_last(&unwinder->frames)->stack_high = stack_pointer(&walk, &position);
        } else if (!leave_by_plan(unwinder, &walk, &position, &gap)) {
            return gap;
        }
    }
    return GAP_TOO_MANY_FRAMES;
}
