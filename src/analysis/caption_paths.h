/*
 * Stacks as a reader sees them, for outputs that take samples one by one: a path has a caption for
 * each function, inlined or not, and stacks that read the same share one path. Zeroed and with
 * `profile` set, it is ready. It borrows the profile, which may go on growing.
 */
#pragma once

#include "analysis/caption.h"
#include "analysis/stack_memo.h"

typedef uint32_t path_id; /* 0 is the empty path */

struct caption_path {
    path_id caller;
    uint32_t caption; /* of the leaf */
    uint32_t depth;
};

typedef VECTOR(uint32_t) caption_id_list;

struct caption_paths {
    const struct profile *profile;
    bool lines;
    bool hides_interpreter; /* for stacks from a view that has kept all frames */
    bool keeps_hidden;      /* those levels are then only marked */

    caption_list captions;
    VECTOR(struct caption_path) paths;
    struct stack_memo by_stack;
    caption_id_list steps; /* for each step of the memo, a count and so many captions */
    struct hash_index caption_index, path_index;
};

void caption_paths_free(struct caption_paths *paths);
/* Frees all but the captions and the paths. No more can be found after that. */
void caption_paths_finish(struct caption_paths *paths);

path_id caption_paths_find(struct caption_paths *paths, stack_id stack);
/* For a tree that is put together by hand, from the empty path on. */
path_id caption_paths_extend(struct caption_paths *paths, path_id caller, uint32_t caption);
/* Replaces the list by the positions in `captions` along the path, outermost first. */
void caption_paths_spell(const struct caption_paths *paths, path_id path,
                         caption_id_list *captions);
