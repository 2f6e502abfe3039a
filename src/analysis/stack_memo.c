#include "analysis/stack_memo.h"

/* What is hidden of a frame can depend on what it calls, so a stack has up to two values. */
struct pending_stack {
    stack_id stack;
    bool leads_on;
};

/* What the walk asks of a frame at each of its nodes. The profile has it three pointers away. */
struct frame_summary {
    uint32_t step;             /* if it may be hidden, a position in `variants` */
    uint32_t level_count : 21; /* 0 if it is not known yet */
    uint32_t has_step : 1;
    uint32_t may_be_hidden : 1;
    uint32_t heeds_callees : 1;
    uint32_t leads_on : 2; /* a bit for each answer of its callee */
    uint32_t caller_kind : 3;
};

/* The steps of a frame that may be hidden, by the kind of its visible caller and by `leads_on`. */
struct frame_variants {
    uint32_t steps[2 * CALLER_METHOD];
    uint16_t known, shown; /* a bit for each */
};

struct step {
    uint32_t number;
    bool is_shown;
};

void stack_memo_free(struct stack_memo *memo)
{
    for (int leads_on = 0; leads_on < 2; leads_on++) {
        vector_free(&memo->values[leads_on]);
        vector_free(&memo->depths[leads_on]);
        vector_free(&memo->visible_callers[leads_on]);
    }
    vector_free(&memo->frames);
    vector_free(&memo->variants);
    vector_free(&memo->pending);
    vector_free(&memo->levels);
    memo->frame_count = memo->level_count = 0;
    memo->met_too_deep = false;
}

static struct frame_summary summarize(struct stack_memo *memo, const struct profile *profile,
                                      frame_id frame)
{
    struct frame_summary summary = {
        .level_count = (uint32_t)min_u64(frame_level_count(profile, frame), LEVELS_MAX + 1)};
    if (memo->hides_interpreter) {
        summary.may_be_hidden = frame_may_be_hidden(profile, frame);
        summary.heeds_callees = summary.may_be_hidden && frame_heeds_callees(profile, frame);
        summary.leads_on =
            frame_leads_on(profile, frame, false) | frame_leads_on(profile, frame, true) << 1;
        summary.caller_kind = caller_kind_of(profile, frame);
    }
    /* A frame without a name may still get one. */
    if (profile->frames.items[frame].location_count)
        memo->frames.items[frame] = summary;
    return summary;
}

static inline struct frame_summary summary_of(struct stack_memo *memo,
                                              const struct profile *profile, frame_id frame)
{
    return memo->frames.items[frame].level_count ? memo->frames.items[frame]
                                                 : summarize(memo, profile, frame);
}

static struct step find_step(struct stack_memo *memo, const struct profile *profile, frame_id frame,
                             frame_id visible_caller, bool leads_on)
{
    levels_of_frame(profile, frame, &memo->levels);
    bool is_shown = !memo->hides_interpreter ||
                    levels_hide_interpreter(profile, &memo->levels, visible_caller, leads_on);
    return (struct step){memo->step_of(memo, &memo->levels), is_shown};
}

static inline struct step step_in_place(struct stack_memo *memo, const struct profile *profile,
                                        frame_id frame, frame_id visible_caller, bool leads_on)
{
    struct frame_summary *summary = &memo->frames.items[frame];
    if (!summary->may_be_hidden) {
        if (!summary->has_step) {
            summary->step = find_step(memo, profile, frame, visible_caller, leads_on).number;
            summary->has_step = summary->level_count != 0;
        }
        return (struct step){summary->step, true};
    }
    enum caller_kind kind = summary_of(memo, profile, visible_caller).caller_kind;
    if (kind == CALLER_METHOD)
        return find_step(memo, profile, frame, visible_caller, leads_on);
    if (!summary->has_step) {
        summary->step = (uint32_t)memo->variants.count;
        summary->has_step = true;
        vector_push(&memo->variants, (struct frame_variants){0});
    }
    struct frame_variants *variants = &memo->variants.items[summary->step];
    unsigned variant = 2 * kind + leads_on;
    if (!(variants->known >> variant & 1)) {
        struct step step = find_step(memo, profile, frame, visible_caller, leads_on);
        variants->steps[variant] = step.number;
        variants->known |= 1U << variant;
        variants->shown |= (unsigned)step.is_shown << variant;
    }
    return (struct step){variants->steps[variant], variants->shown >> variant & 1};
}

static void make_room(struct stack_memo *memo, const struct profile *profile, bool leads_on)
{
    vector_resize(&memo->values[leads_on], profile->stacks.count);
    vector_resize(&memo->depths[leads_on], profile->stacks.count);
    memo->values[leads_on].items[0] = 1;
}

/* Lists the nodes up to the first whose value is known, and gives that one. */
static struct pending_stack climb(struct stack_memo *memo, const struct profile *profile,
                                  stack_id stack, uint64_t *level_count)
{
    const struct stack *stacks = profile->stacks.items;
    struct pending_stack key = {stack, false};
    struct frame_summary summary = summary_of(memo, profile, stacks[stack].frame);
    for (memo->pending.count = 0; *level_count <= LEVELS_MAX;) {
        if (key.stack >= memo->values[key.leads_on].count)
            make_room(memo, profile, key.leads_on);
        if (memo->values[key.leads_on].items[key.stack])
            break;
        vector_push(&memo->pending, key);
        *level_count += summary.level_count;
        bool leads_on = summary.leads_on >> key.leads_on & 1;
        key.stack = stacks[key.stack].caller;
        summary = summary_of(memo, profile, stacks[key.stack].frame);
        key.leads_on = leads_on & summary.heeds_callees;
    }
    return key;
}

static void note_hidden(struct stack_memo *memo, struct pending_stack key, frame_id visible_caller)
{
    if (key.stack >= memo->visible_callers[key.leads_on].count)
        vector_resize(&memo->visible_callers[key.leads_on], memo->values[key.leads_on].count);
    memo->visible_callers[key.leads_on].items[key.stack] = visible_caller + 1;
}

/* The innermost frame of the stack that is shown. */
static frame_id visible_frame_of(const struct stack_memo *memo, const struct profile *profile,
                                 struct pending_stack key)
{
    bool is_hidden = key.stack < memo->visible_callers[key.leads_on].count &&
                     memo->visible_callers[key.leads_on].items[key.stack];
    return is_hidden ? memo->visible_callers[key.leads_on].items[key.stack] - 1
                     : profile->stacks.items[key.stack].frame;
}

uint32_t stack_memo_work_out(struct stack_memo *memo, const struct profile *profile, stack_id stack)
{
    if (memo->frames.count < profile->frames.count)
        vector_resize(&memo->frames, profile->frames.count);
    uint64_t added = 0;
    struct pending_stack key = climb(memo, profile, stack, &added);
    if (added > LEVELS_MAX || memo->depths[key.leads_on].items[key.stack] + added > LEVELS_MAX) {
        memo->met_too_deep = true;
        return 0;
    }
    memo->frame_count += memo->pending.count;
    memo->level_count += added;
    uint32_t value = memo->values[key.leads_on].items[key.stack] - 1;
    uint32_t depth = memo->depths[key.leads_on].items[key.stack];
    frame_id visible = visible_frame_of(memo, profile, key);
    for (size_t i = memo->pending.count; i-- > 0;) {
        key = memo->pending.items[i];
        frame_id frame = profile->stacks.items[key.stack].frame;
        struct step step = step_in_place(memo, profile, frame, visible, key.leads_on);
        value = memo->extend ? memo->extend(memo, value, step.number) : step.number ?: value;
        depth += memo->frames.items[frame].level_count ?: 1;
        if (step.is_shown)
            visible = frame;
        else
            note_hidden(memo, key, visible);
        memo->values[key.leads_on].items[key.stack] = value + 1;
        memo->depths[key.leads_on].items[key.stack] = depth;
    }
    return value;
}

uint32_t stack_memo_depth(const struct stack_memo *memo, stack_id stack)
{
    return memo->depths[false].items[stack];
}
