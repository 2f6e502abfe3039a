/*
 * Stacks as a reader sees them, for outputs that take samples one by one: a path has a label for
 * each function, inlined or not, and stacks that read the same share one path. Zeroed and with
 * `profile` set, it is ready. It borrows the profile, which may go on growing.
 */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/stack_fold.h"

typedef uint32_t path_id; /* 0 is the empty path */

struct label_path {
    path_id caller;
    uint32_t label; /* of the leaf */
    uint32_t depth;
};

typedef VECTOR(uint32_t) label_id_list;

struct label_paths {
    const struct profile *profile;
    bool lines;
    bool hides_interpreter; /* for stacks from a view that has kept all frames */

    label_list labels;
    VECTOR(struct label_path) paths;
    struct stack_fold by_stack;
    struct hash_index label_index, path_index;
};

void label_paths_free(struct label_paths *paths);

path_id label_paths_find(struct label_paths *paths, stack_id stack);
/* Replaces the list by the positions in `labels` along the path, outermost first. */
void label_paths_spell(const struct label_paths *paths, path_id path, label_id_list *labels);
