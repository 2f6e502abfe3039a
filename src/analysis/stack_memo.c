#include "analysis/stack_memo.h"

void stack_memo_free(struct stack_memo *memo)
{
    vector_free(&memo->known[false]);
    vector_free(&memo->known[true]);
    vector_free(&memo->frames);
    vector_free(&memo->pending);
    vector_free(&memo->levels);
    memo->frame_count = memo->level_count = 0;
}

static inline struct memoized_stack *entry_of(struct stack_memo *memo, struct pending_stack key)
{
    if (key.stack >= memo->known[key.leads_on].count)
        vector_resize(&memo->known[key.leads_on], (size_t)key.stack + 1);
    return &memo->known[key.leads_on].items[key.stack];
}

static struct frame_summary summarize(struct stack_memo *memo, const struct profile *profile,
                                      frame_id frame)
{
    uint32_t count = profile->frames.items[frame].location_count;
    const struct function *function = function_of_frame(profile, frame);
    struct frame_summary summary = {
        (function_id)(function - profile->functions.items),
        (uint32_t)min_u64(frame_level_count(profile, frame), LEVELS_MAX + 1),
        frame_heeds_callees(profile, frame), count == 1 && function->role == ROLE_ORDINARY};
    if (frame >= memo->frames.count)
        vector_resize(&memo->frames, profile->frames.count);
    /* A frame without a name may still get one. */
    if (count)
        memo->frames.items[frame] = summary;
    return summary;
}

static inline struct frame_summary summary_of(struct stack_memo *memo,
                                              const struct profile *profile, stack_id stack)
{
    frame_id frame = profile->stacks.items[stack].frame;
    return frame < memo->frames.count && memo->frames.items[frame].level_count
               ? memo->frames.items[frame]
               : summarize(memo, profile, frame);
}

/* What is hidden of a frame can depend on what it calls, so a stack has up to two values. */
static struct pending_stack caller_of(struct stack_memo *memo, const struct profile *profile,
                                      struct pending_stack key)
{
    struct stack node = profile->stacks.items[key.stack];
    return (struct pending_stack){node.caller,
                                  memo->hides_interpreter &&
                                      summary_of(memo, profile, node.caller).heeds_callees &&
                                      frame_leads_on(profile, node.frame, key.leads_on)};
}

static struct memoized_stack extend(struct stack_memo *memo, const struct profile *profile,
                                    struct memoized_stack caller, struct pending_stack key)
{
    level_list *levels = &memo->levels;
    frame_id frame = profile->stacks.items[key.stack].frame;
    struct frame_summary summary = summary_of(memo, profile, key.stack);
    struct memoized_stack result = {.depth = caller.depth + summary.level_count,
                                    .visible_caller = frame};
    levels->count = 0;
    if (summary.is_plain)
        vector_push(levels, (struct level){frame, 0, summary.function, false});
    else
        levels_of_frame(profile, frame, levels);
    if (memo->hides_interpreter && !summary.is_plain)
        result.visible_caller =
            levels_hide_interpreter(profile, levels, caller.visible_caller, key.leads_on);
    memo->frame_count++;
    memo->level_count += levels->count;
    result.value = memo->extend(memo, caller.value, levels);
    return *entry_of(memo, key) = result;
}

struct memoized_stack stack_memo_find(struct stack_memo *memo, const struct profile *profile,
                                      stack_id stack)
{
    static const struct memoized_stack too_deep = {.depth = LEVELS_MAX + 1};
    struct pending_stack key = {stack, false};
    uint64_t added = 0;
    memo->pending.count = 0;
    if (stack >= memo->known[false].count)
        vector_resize(&memo->known[false], profile->stacks.count);
    for (; key.stack && !entry_of(memo, key)->depth; key = caller_of(memo, profile, key)) {
        added += summary_of(memo, profile, key.stack).level_count;
        if (added > LEVELS_MAX)
            return too_deep;
        vector_push(&memo->pending, key);
    }
    struct memoized_stack result = *entry_of(memo, key);
    if (result.depth + added > LEVELS_MAX)
        return too_deep;
    while (memo->pending.count)
        result = extend(memo, profile, result, memo->pending.items[--memo->pending.count]);
    return result;
}
