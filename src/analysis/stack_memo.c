#include "analysis/stack_memo.h"

void stack_memo_free(struct stack_memo *memo)
{
    vector_free(&memo->known[false]);
    vector_free(&memo->known[true]);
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

/* What is hidden of a frame can depend on what it calls, so a stack has up to two values. */
static struct pending_stack caller_of(const struct stack_memo *memo, const struct profile *profile,
                                      struct pending_stack key)
{
    const struct stack *stacks = profile->stacks.items;
    stack_id caller = stacks[key.stack].caller;
    return (struct pending_stack){
        caller, memo->hides_interpreter && frame_heeds_callees(profile, stacks[caller].frame) &&
                    frame_leads_on(profile, stacks[key.stack].frame, key.leads_on)};
}

static struct memoized_stack extend(struct stack_memo *memo, const struct profile *profile,
                                    struct memoized_stack caller, struct pending_stack key)
{
    level_list *levels = &memo->levels;
    levels_of_frame(profile, profile->stacks.items[key.stack].frame, levels);
    struct memoized_stack result = {.depth = caller.depth + (uint32_t)levels->count};
    if (memo->hides_interpreter)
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
    for (; key.stack && !entry_of(memo, key)->depth; key = caller_of(memo, profile, key)) {
        added += frame_level_count(profile, profile->stacks.items[key.stack].frame);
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
