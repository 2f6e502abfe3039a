#include "analysis/caption_paths.h"

#include "base/map.h"

void caption_paths_free(struct caption_paths *paths)
{
    vector_free(&paths->captions);
    vector_free(&paths->paths);
    caption_paths_finish(paths);
}

void caption_paths_finish(struct caption_paths *paths)
{
    vector_free(&paths->steps);
    stack_memo_free(&paths->by_stack);
    hash_index_free(&paths->caption_index);
    hash_index_free(&paths->path_index);
}

path_id caption_paths_extend(struct caption_paths *paths, path_id caller, uint32_t caption)
{
    struct caption_path added = {caller, caption, paths->paths.items[caller].depth + 1};
    /* As in profile_add_stack(), a path that is added right after its caller needs no index. */
    path_id next = caller + 1;
    if (next == paths->paths.count)
        vector_push(&paths->paths, added);
    if (paths->paths.items[next].caller == caller &&
        paths->paths.items[next].caption == added.caption)
        return next;
    uint64_t hash = key_of_pair(caller, added.caption);
    hash_index_for_each (probe, &paths->path_index, hash) {
        const struct caption_path *known = &paths->paths.items[probe.row];
        if (known->caller == caller && known->caption == added.caption)
            return probe.row;
    }
    hash_index_add(&paths->path_index, hash, (uint32_t)paths->paths.count);
    vector_push(&paths->paths, added);
    return (path_id)paths->paths.count - 1;
}

static uint32_t list_captions(struct stack_memo *memo, level_list *levels)
{
    struct caption_paths *paths = CONTAINER_OF(memo, struct caption_paths, by_stack);
    const struct location *locations = paths->profile->frames.items[levels->items->frame].locations;
    uint32_t step = (uint32_t)paths->steps.count;
    vector_push(&paths->steps, 0);
    vector_for_each (level, levels) {
        if (level->hidden && !paths->keeps_hidden)
            continue;
        struct caption caption = caption_of_location(
            paths->profile, &locations[level->inline_depth], level->inline_depth, paths->lines);
        caption.is_hidden = level->hidden;
        vector_push(&paths->steps,
                    caption_intern(&paths->captions, &paths->caption_index, &caption));
        paths->steps.items[step]++;
    }
    return step;
}

static path_id extend_by_frame(struct stack_memo *memo, path_id path, uint32_t step)
{
    struct caption_paths *paths = CONTAINER_OF(memo, struct caption_paths, by_stack);
    const uint32_t *captions = &paths->steps.items[step];
    for (uint32_t i = 1; i <= captions[0]; i++)
        path = caption_paths_extend(paths, path, captions[i]);
    return path;
}

path_id caption_paths_find(struct caption_paths *paths, stack_id stack)
{
    if (!paths->paths.count) {
        vector_reserve(&paths->paths, paths->profile->stacks.count);
        vector_push(&paths->paths, (struct caption_path){0});
        paths->by_stack.step_of = list_captions;
        paths->by_stack.extend = extend_by_frame;
        paths->by_stack.hides_interpreter = paths->hides_interpreter;
    }
    return stack_memo_find(&paths->by_stack, paths->profile, stack);
}

void caption_paths_spell(const struct caption_paths *paths, path_id path, caption_id_list *captions)
{
    vector_resize(captions, path ? paths->paths.items[path].depth : 0);
    for (size_t i = captions->count; i-- > 0; path = paths->paths.items[path].caller)
        captions->items[i] = paths->paths.items[path].caption;
}
