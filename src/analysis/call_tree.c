#include "analysis/call_tree.h"

#include "analysis/caption_paths.h"
#include "base/map.h"
#include "profile/level.h"

struct builder {
    struct caption_paths paths; /* each is a node */
    struct map stack_nodes;     /* by the node of the process and the stack */
    VECTOR(stack_id) pending;
};

static struct caption group_caption(const char *name)
{
    return (struct caption){.name = name, .file = "", .layer = LAYER_PROCESS};
}

static uint32_t node_of_thread(struct builder *builder, thread_id thread)
{
    const struct profile *profile = builder->paths.profile;
    process_id process = profile->threads.items[thread].process;
    if (!process)
        return 0;
    const char *name = profile->processes.items[process].name;
    struct caption caption = group_caption(*name ? name : "[unknown]");
    return caption_paths_extend(&builder->paths, 0, &caption);
}

static uint32_t node_of_stack(struct builder *builder, uint32_t process_node, stack_id stack)
{
    const struct profile *profile = builder->paths.profile;
    uint32_t node = process_node;
    for (; stack; stack = profile->stacks.items[stack].caller) {
        union map_value *known = map_find(&builder->stack_nodes, key_of_pair(process_node, stack));
        if (known) {
            node = (uint32_t)known->number;
            break;
        }
        vector_push(&builder->pending, stack);
    }
    while (builder->pending.count) {
        stack = builder->pending.items[--builder->pending.count];
        const struct frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
        for (uint32_t i = 0; i < frame->location_count; i++) {
            struct caption caption =
                caption_of_location(profile, &frame->locations[i], i, builder->paths.lines);
            node = caption_paths_extend(&builder->paths, node, &caption);
        }
        map_insert(&builder->stack_nodes, key_of_pair(process_node, stack))->number = node;
    }
    return node;
}

static int compare_siblings(const void *left, const void *right, void *context)
{
    const struct call_tree *tree = context;
    const struct call_node *a = &tree->nodes.items[*(const uint32_t *)left];
    const struct call_node *b = &tree->nodes.items[*(const uint32_t *)right];
    if (a->parent != b->parent)
        return compare_u64(a->parent, b->parent);
    const struct caption *first = &tree->captions.items[a->caption];
    const struct caption *second = &tree->captions.items[b->caption];
    int order = strcmp(first->name, second->name);
    order = order ? order : compare_u64(first->line, second->line);
    return order ? order : compare_u64(a->caption, b->caption);
}

/* A node's place in a walk of the tree follows from the subtrees' sizes. */
uint32_t *call_tree_arrange(struct call_tree *tree)
{
    uint32_t count = (uint32_t)tree->nodes.count;
    AUTO_FREE struct call_node *old = copy_bytes(tree->nodes.items, count * sizeof *old);
    AUTO_FREE uint32_t *sizes = allocate(count, sizeof *sizes);
    AUTO_FREE uint32_t *order = allocate(count, sizeof *order);
    uint32_t *places = allocate(count, sizeof *places);
    for (uint32_t i = count; i-- > 1;) {
        sizes[old[i].parent] += ++sizes[i];
        old[old[i].parent].total += old[i].total;
        old[old[i].parent].samples += old[i].samples;
        order[i] = i;
    }
    qsort_r(order + 1, count - 1, sizeof *order, compare_siblings, tree);
    uint32_t parent = 0;
    uint32_t next_place = 1;
    old[0].end = count;
    tree->nodes.items[0] = old[0];
    for (uint32_t i = 1; i < count; i++) {
        struct call_node node = old[order[i]];
        if (node.parent != parent) {
            parent = node.parent;
            next_place = places[parent] + 1;
        }
        node.parent = places[parent];
        node.end = next_place + sizes[order[i]];
        tree->nodes.items[next_place] = node;
        places[order[i]] = next_place;
        next_place += sizes[order[i]];
    }
    return places;
}

struct call_tree call_tree_build(const struct totals *totals)
{
    struct builder builder = {.paths = {totals->profile, .lines = totals->filters->lines}};
    struct caption_paths *paths = &builder.paths;
    struct call_tree tree = {0};
    vector_push(&paths->captions, group_caption("all"));
    vector_push(&paths->paths, (struct caption_path){0});
    vector_push(&tree.nodes, (struct call_node){0});
    vector_for_each (entry, &totals->event->entries) {
        uint32_t id =
            node_of_stack(&builder, node_of_thread(&builder, entry->thread), entry->stack);
        while (tree.nodes.count < paths->paths.count) {
            struct caption_path path = paths->paths.items[tree.nodes.count];
            vector_push(&tree.nodes,
                        (struct call_node){path.caption, path.caller, .depth = path.depth});
        }
        struct call_node *node = &tree.nodes.items[id];
        node->self += entry->measures.weight;
        node->total += entry->measures.weight;
        node->samples += entry->measures.samples;
        node->calls += entry->measures.calls;
    }
    tree.captions = paths->captions;
    paths->captions = (caption_list){0};
    caption_paths_free(paths);
    map_free(&builder.stack_nodes);
    vector_free(&builder.pending);
    free(call_tree_arrange(&tree));
    return tree;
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

bool call_tree_check_size(const struct totals *totals, struct error *error)
{
    const struct profile *profile = totals->profile;
    uint64_t rows = profile->stacks.count;
    vector_for_each (event, &totals->tally->events)
        rows += event->entries.count;
    uint64_t limit = tree_size_limit(rows);
    return count_levels(profile, totals->tally) <= limit ||
           count_nodes(profile, totals->tally, limit) <= limit ||
           fail_too_large_a_tree(error, limit);
}

void call_tree_free(struct call_tree *tree)
{
    vector_free(&tree->captions);
    vector_free(&tree->nodes);
}
