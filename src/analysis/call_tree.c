#include "analysis/call_tree.h"

#include "base/map.h"
#include "base/pages.h"

/* Nearly every stack is in processes of one name. */
struct first_use {
    path_id process, path;
};

struct builder {
    struct caption_paths paths;
    struct first_use *first_uses; /* by stack */
    struct map other_uses;        /* paths, by that of the process and the stack */
    uint32_t *captions_of_frame;  /* where they start in `frame_captions`, plus one */
    caption_id_list frame_captions;
    VECTOR(stack_id) pending;
};

static struct caption group_caption(const char *name)
{
    return (struct caption){.name = name, .file = "", .layer = LAYER_PROCESS};
}

static uint32_t intern_caption(struct builder *builder, struct caption caption)
{
    return caption_intern(&builder->paths.captions, &builder->paths.caption_index, &caption);
}

static path_id path_of_thread(struct builder *builder, thread_id thread)
{
    const struct profile *profile = builder->paths.profile;
    process_id process = profile->threads.items[thread].process;
    if (!process)
        return 0;
    const char *name = profile->processes.items[process].name;
    return caption_paths_extend(&builder->paths, 0,
                                intern_caption(builder, group_caption(*name ? name : "[unknown]")));
}

/* They end with a 0, which is the caption of the root. */
static const uint32_t *captions_of_frame(struct builder *builder, frame_id id)
{
    uint32_t *start = &builder->captions_of_frame[id];
    if (!*start) {
        const struct profile *profile = builder->paths.profile;
        const struct frame *frame = &profile->frames.items[id];
        *start = (uint32_t)builder->frame_captions.count + 1;
        for (uint32_t i = 0; i < frame->location_count; i++)
            vector_push(&builder->frame_captions,
                        intern_caption(builder, caption_of_location(profile, &frame->locations[i],
                                                                    i, builder->paths.lines)));
        vector_push(&builder->frame_captions, 0);
    }
    return &builder->frame_captions.items[*start - 1];
}

/* 0 if the stack has not been met in that process. */
static path_id known_path(const struct builder *builder, path_id process, stack_id stack)
{
    struct first_use first = builder->first_uses[stack];
    if (!first.path || first.process == process)
        return first.path;
    const union map_value *other = map_find(&builder->other_uses, key_of_pair(process, stack));
    return other ? (path_id)other->number : 0;
}

static path_id path_of_stack(struct builder *builder, path_id process, stack_id stack)
{
    const struct stack *stacks = builder->paths.profile->stacks.items;
    path_id path = 0;
    for (; stack && !(path = known_path(builder, process, stack)); stack = stacks[stack].caller)
        vector_push(&builder->pending, stack);
    for (path = path ?: process; builder->pending.count;) {
        stack = builder->pending.items[--builder->pending.count];
        for (const uint32_t *next = captions_of_frame(builder, stacks[stack].frame); *next; next++)
            path = caption_paths_extend(&builder->paths, path, *next);
        if (builder->first_uses[stack].path)
            map_insert(&builder->other_uses, key_of_pair(process, stack))->number = path;
        else
            builder->first_uses[stack] = (struct first_use){process, path};
    }
    return path;
}

/* Gives the path of each entry. */
static path_id *find_paths(struct builder *builder, const struct event_tally *event)
{
    const struct profile *profile = builder->paths.profile;
    builder->first_uses = allocate(profile->stacks.count, sizeof *builder->first_uses);
    builder->captions_of_frame = allocate(profile->frames.count, sizeof(uint32_t));
    vector_push(&builder->paths.captions, group_caption("all"));
    pages_prefault(builder->first_uses, profile->stacks.count * sizeof *builder->first_uses);
    vector_reserve(&builder->paths.paths, profile->stacks.count);
    vector_push(&builder->paths.paths, (struct caption_path){0});
    path_id *paths = allocate(event->entries.count, sizeof *paths);
    vector_for_each (entry, &event->entries)
        paths[entry - event->entries.items] =
            path_of_stack(builder, path_of_thread(builder, entry->thread), entry->stack);
    free(builder->first_uses);
    map_free(&builder->other_uses);
    free(builder->captions_of_frame);
    vector_free(&builder->frame_captions);
    vector_free(&builder->pending);
    return paths;
}

/* In place of a path that is left out: this, and the nearest one above it that is kept. */
#define IS_LEFT_OUT (UINT64_C(1) << 32)

/* Gives each path's new id, and counts those with any weight that it leaves out. */
static uint64_t *prune(struct caption_paths *all, const struct event_tally *event,
                       const path_id *paths_of_entries, uint64_t least, size_t *left_out)
{
    /* A path has its total here until it gets its id. */
    uint64_t *numbers = allocate(all->paths.count, sizeof *numbers);
    pages_prefault(numbers, all->paths.count * sizeof *numbers);
    struct caption_path *paths = all->paths.items;
    for (size_t i = 0; i < event->entries.count; i++)
        numbers[paths_of_entries[i]] += event->entries.items[i].measures.weight;
    for (size_t id = all->paths.count; id-- > 1;)
        numbers[paths[id].caller] += numbers[id];
    AUTO_FREE VECTOR(bool) is_wide = {0}; /* by new id */
    vector_push(&is_wide, true);
    numbers[0] = 0;
    for (size_t id = 1; id < all->paths.count; id++) {
        uint64_t total = numbers[id];
        uint64_t caller = numbers[paths[id].caller];
        if (caller & IS_LEFT_OUT || !is_wide.items[caller]) {
            numbers[id] = caller | IS_LEFT_OUT;
            *left_out += total > 0;
            continue;
        }
        numbers[id] = is_wide.count;
        paths[is_wide.count] =
            (struct caption_path){(path_id)caller, paths[id].caption, paths[id].depth};
        vector_push(&is_wide, total >= least);
    }
    all->paths.count = is_wide.count;
    return numbers;
}

struct call_tree call_tree_build_above(const struct totals *totals, uint64_t least)
{
    const struct event_tally *event = totals->event;
    struct builder builder = {.paths = {totals->profile, .lines = totals->filters->lines}};
    AUTO_FREE path_id *paths = find_paths(&builder, event);
    caption_paths_finish(&builder.paths);
    size_t left_out = 0;
    AUTO_FREE uint64_t *new_ids =
        least ? prune(&builder.paths, event, paths, least, &left_out) : NULL;
    struct call_tree tree;
    AUTO_FREE uint32_t *nodes = call_tree_lay_out(&tree, &builder.paths);
    caption_paths_free(&builder.paths);
    tree.left_out = left_out;
    for (size_t i = 0; i < event->entries.count; i++) {
        uint64_t path = new_ids ? new_ids[paths[i]] : paths[i];
        struct measures measures = event->entries.items[i].measures;
        struct call_node *node = &tree.nodes.items[nodes[(path_id)path]];
        node->total += measures.weight;
        node->samples += measures.samples;
        if (path & IS_LEFT_OUT)
            continue;
        node->self += measures.weight;
        node->calls += measures.calls;
    }
    call_tree_add_up(&tree);
    return tree;
}

struct call_tree call_tree_build(const struct totals *totals)
{
    return call_tree_build_above(totals, 0);
}

static int compare_captions(const void *left, const void *right, void *context)
{
    const struct caption *a = (const struct caption *)context + *(const uint32_t *)left;
    const struct caption *b = (const struct caption *)context + *(const uint32_t *)right;
    return strcmp(a->name, b->name) ?: compare_u64(a->line, b->line) ?: (a > b) - (a < b);
}

struct sibling {
    uint64_t rank;
    path_id path;
};

typedef VECTOR(struct sibling) sibling_list;

/* Each comes with its caption for a rank, and gets that one's position by name. */
static void rank_siblings(sibling_list *siblings, const caption_list *captions)
{
    AUTO_FREE uint32_t *ranks = allocate(captions->count, sizeof *ranks);
    AUTO_FREE uint32_t *order = allocate(captions->count, sizeof *order);
    uint32_t count = 0;
    vector_for_each (sibling, siblings)
        ranks[sibling->rank] = true;
    for (uint32_t i = 0; i < captions->count; i++)
        if (ranks[i])
            order[count++] = i;
    qsort_r(order, count, sizeof *order, compare_captions, captions->items);
    for (uint32_t i = 0; i < count; i++)
        ranks[order[i]] = i;
    vector_for_each (sibling, siblings)
        sibling->rank = ranks[sibling->rank];
}

/* For each path, the nodes in and under its siblings that come before it. Most have none. */
static uint32_t *count_earlier_nodes(const struct caption_paths *all, const uint32_t *sizes_under)
{
    const struct caption_path *paths = all->paths.items;
    AUTO_FREE sibling_list siblings = {0};
    for (path_id id = 1; id < all->paths.count; id++)
        if (sizes_under[id] + 1 < sizes_under[paths[id].caller])
            vector_push(&siblings, (struct sibling){paths[id].caption, id});
    rank_siblings(&siblings, &all->captions);
    vector_sort_by(&siblings, rank);
    AUTO_FREE uint32_t *placed_under = allocate(all->paths.count, sizeof *placed_under);
    uint32_t *earlier = allocate(all->paths.count, sizeof *earlier);
    vector_for_each (sibling, &siblings) {
        uint32_t *placed = &placed_under[paths[sibling->path].caller];
        earlier[sibling->path] = *placed;
        *placed += sizes_under[sibling->path] + 1;
    }
    return earlier;
}

/* A caller has a lower id than its callees, so it has its node when they need theirs. */
uint32_t *call_tree_lay_out(struct call_tree *tree, struct caption_paths *paths)
{
    uint32_t count = (uint32_t)paths->paths.count;
    AUTO_FREE uint32_t *sizes_under = allocate(count, sizeof *sizes_under);
    for (path_id id = count; id-- > 1;)
        sizes_under[paths->paths.items[id].caller] += sizes_under[id] + 1;
    uint32_t *node_of_path = count_earlier_nodes(paths, sizes_under);
    *tree = (struct call_tree){.captions = paths->captions};
    paths->captions = (caption_list){0};
    struct call_node *nodes = vector_reserve(&tree->nodes, count);
    tree->nodes.count = count;
    pages_prefault(nodes, count * sizeof *nodes);
    nodes[0] = (struct call_node){.end = count};
    for (path_id id = 1; id < count; id++) {
        struct caption_path path = paths->paths.items[id];
        uint32_t parent = node_of_path[path.caller];
        uint32_t node = node_of_path[id] += parent + 1;
        nodes[node] =
            (struct call_node){path.caption, parent, path.depth, .end = node + 1 + sizes_under[id]};
    }
    return node_of_path;
}

void call_tree_add_up(struct call_tree *tree)
{
    struct call_node *nodes = tree->nodes.items;
    for (size_t id = tree->nodes.count; id-- > 1;) {
        nodes[nodes[id].parent].total += nodes[id].total;
        nodes[nodes[id].parent].samples += nodes[id].samples;
    }
}

struct rooted_stack {
    uint64_t process_name; /* its address */
    stack_id stack;
};

/* It stops counting past the limit. Each name of a process has a subtree of its own. */
static uint64_t count_nodes(const struct profile *profile, const struct tally *tally,
                            uint64_t limit)
{
    AUTO_FREE VECTOR(struct rooted_stack) leaves = {0};
    vector_for_each (event, &tally->events)
        vector_for_each (entry, &event->entries)
            vector_push(&leaves, (struct rooted_stack){
                                     (uintptr_t)process_of_thread(profile, entry->thread)->name,
                                     entry->stack});
    vector_sort_by(&leaves, process_name);
    AUTO_FREE uint64_t *counted_for = allocate(profile->stacks.count, sizeof *counted_for);
    const struct stack *stacks = profile->stacks.items;
    uint64_t count = 0;
    vector_for_each (leaf, &leaves) {
        for (stack_id id = leaf->stack;
             id && counted_for[id] != leaf->process_name && count <= limit;
             id = stacks[id].caller) {
            counted_for[id] = leaf->process_name;
            count += frame_level_count(profile, stacks[id].frame);
        }
    }
    return count;
}

/* As if the stacks shared nothing. That is quick to tell, and nearly always small enough. */
static uint64_t count_levels(const struct profile *profile, const struct tally *tally)
{
    AUTO_FREE uint32_t *depths = allocate(profile->stacks.count, sizeof *depths);
    for (stack_id id = 1; id < profile->stacks.count; id++) {
        const struct stack *stack = &profile->stacks.items[id];
        depths[id] = depths[stack->caller] + frame_level_count(profile, stack->frame);
    }
    uint64_t count = 0;
    vector_for_each (event, &tally->events)
        vector_for_each (entry, &event->entries)
            count += depths[entry->stack];
    return count;
}

/* As if each process had every stack, and each frame were the longest. That is quicker still. */
static double count_roughly(const struct profile *profile)
{
    uint64_t most_levels = 1;
    vector_for_each (frame, &profile->frames)
        most_levels = max_u64(most_levels, frame->location_count);
    return (double)profile->processes.count * (double)profile->stacks.count * (double)most_levels;
}

bool call_tree_check_size(const struct totals *totals, struct error *error)
{
    const struct profile *profile = totals->profile;
    uint64_t rows = profile->stacks.count;
    vector_for_each (event, &totals->tally->events)
        rows += event->entries.count;
    uint64_t limit = tree_size_limit(rows);
    return count_roughly(profile) <= (double)limit ||
           count_levels(profile, totals->tally) <= limit ||
           count_nodes(profile, totals->tally, limit) <= limit ||
           fail_too_large_a_tree(error, limit);
}

void call_tree_free(struct call_tree *tree)
{
    vector_free(&tree->captions);
    vector_free(&tree->nodes);
}
