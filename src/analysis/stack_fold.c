#include "analysis/stack_fold.h"

void stack_fold_free(struct stack_fold *fold)
{
    vector_free(&fold->known[false]);
    vector_free(&fold->known[true]);
    vector_free(&fold->pending);
    vector_free(&fold->levels);
    fold->frame_count = fold->level_count = 0;
}

static struct folded_stack *entry_of(struct stack_fold *fold, struct pending_stack key)
{
    if (key.stack >= fold->known[key.leads_on].count)
        vector_resize(&fold->known[key.leads_on], (size_t)key.stack + 1);
    return &fold->known[key.leads_on].items[key.stack];
}

/* What is hidden of a frame can depend on what it calls, so a stack has up to two values. */
static struct pending_stack caller_of(const struct stack_fold *fold, const struct profile *profile,
                                      struct pending_stack key)
{
    const struct stack *stacks = profile->stacks.items;
    stack_id caller = stacks[key.stack].caller;
    return (struct pending_stack){
        caller, fold->hides_interpreter && frame_heeds_callees(profile, stacks[caller].frame) &&
                    frame_leads_on(profile, stacks[key.stack].frame, key.leads_on)};
}

static struct folded_stack extend(struct stack_fold *fold, const struct profile *profile,
                                  struct folded_stack caller, struct pending_stack key)
{
    level_list *levels = &fold->levels;
    levels_of_frame(profile, profile->stacks.items[key.stack].frame, levels);
    struct folded_stack result = {.depth = caller.depth + (uint32_t)levels->count};
    if (fold->hides_interpreter)
        result.visible_caller =
            levels_hide_interpreter_in_frame(profile, levels, caller.visible_caller, key.leads_on);
    fold->frame_count++;
    fold->level_count += levels->count;
    result.value = fold->extend(fold, caller.value, levels);
    return *entry_of(fold, key) = result;
}

struct folded_stack stack_fold_find(struct stack_fold *fold, const struct profile *profile,
                                    stack_id stack)
{
    static const struct folded_stack too_deep = {.depth = LEVELS_MAX + 1};
    struct pending_stack key = {stack, false};
    uint64_t added = 0;
    fold->pending.count = 0;
    for (; key.stack && !entry_of(fold, key)->depth; key = caller_of(fold, profile, key)) {
        added += frame_level_count(profile, profile->stacks.items[key.stack].frame);
        if (added > LEVELS_MAX)
            return too_deep;
        vector_push(&fold->pending, key);
    }
    struct folded_stack result = *entry_of(fold, key);
    if (result.depth + added > LEVELS_MAX)
        return too_deep;
    while (fold->pending.count)
        result = extend(fold, profile, result, fold->pending.items[--fold->pending.count]);
    return result;
}
