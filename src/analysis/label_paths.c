#include "analysis/label_paths.h"

#include "base/hash.h"
#include "base/map.h"

void label_paths_free(struct label_paths *paths)
{
    vector_free(&paths->labels);
    vector_free(&paths->paths);
    stack_fold_free(&paths->by_stack);
    hash_index_free(&paths->label_index);
    hash_index_free(&paths->path_index);
}

static path_id extend(struct label_paths *paths, path_id caller, const struct level *level)
{
    const struct frame *frame = &paths->profile->frames.items[level->frame];
    struct label label =
        label_of_location(paths->profile, frame, level->inline_depth, paths->lines);
    struct label_path added = {caller, label_intern(&paths->labels, &paths->label_index, &label),
                               paths->paths.items[caller].depth + 1};
    uint64_t hash = hash_mix(0, key_of_pair(caller, added.label));
    hash_index_for_each (probe, &paths->path_index, hash) {
        const struct label_path *known = &paths->paths.items[probe.row];
        if (known->caller == caller && known->label == added.label)
            return probe.row;
    }
    hash_index_add(&paths->path_index, hash, (uint32_t)paths->paths.count);
    vector_push(&paths->paths, added);
    return (path_id)paths->paths.count - 1;
}

static path_id extend_by_frame(struct stack_fold *fold, path_id path, level_list *levels)
{
    vector_for_each (level, levels)
        if (!level->hidden)
            path = extend(CONTAINER_OF(fold, struct label_paths, by_stack), path, level);
    return path;
}

path_id label_paths_find(struct label_paths *paths, stack_id stack)
{
    if (!paths->paths.count) {
        vector_push(&paths->paths, (struct label_path){0});
        paths->by_stack.extend = extend_by_frame;
        paths->by_stack.hides_interpreter = paths->hides_interpreter;
    }
    return stack_fold_find(&paths->by_stack, paths->profile, stack).value;
}

void label_paths_spell(const struct label_paths *paths, path_id path, label_id_list *labels)
{
    vector_resize(labels, path ? paths->paths.items[path].depth : 0);
    for (size_t i = labels->count; i-- > 0; path = paths->paths.items[path].caller)
        labels->items[i] = paths->paths.items[path].label;
}
