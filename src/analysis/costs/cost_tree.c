#include "analysis/costs/cost_tree.h"

#include "base/pages.h"

/* The subjects of the locations of all frames, one frame after another. */
struct frame_subjects {
    VECTOR(uint32_t) subjects;
    size_t *starts; /* by frame */
};

static struct frame_subjects find_subjects(struct cost_tree *tree, bool lines)
{
    const struct profile *profile = tree->profile;
    struct frame_subjects found = {.starts = allocate(profile->frames.count, sizeof(size_t))};
    AUTO_FREE caption_list captions = {0};
    CLEANUP(hash_index_free) struct hash_index index = {0};
    for (function_id id = 0; id < profile->functions.count; id++)
        vector_push(&captions,
                    caption_of_location(profile, &(struct location){.function = id}, false, false));
    vector_for_each (frame, &profile->frames) {
        found.starts[frame - profile->frames.items] = found.subjects.count;
        for (uint32_t depth = 0; depth < frame->location_count; depth++) {
            const struct location *location = &frame->locations[depth];
            uint32_t subject = location->function;
            if (lines && location->line) {
                struct caption caption = caption_of_location(profile, location, false, true);
                subject = caption_intern(&captions, &index, &caption);
            }
            vector_push(&found.subjects, subject);
        }
    }
    vector_for_each (caption, &captions)
        vector_push(&tree->subjects, (struct subject){.caption = *caption});
    return found;
}

static uint32_t *number_for_each_stack(const struct profile *profile)
{
    uint32_t *numbers = allocate(profile->stacks.count, sizeof *numbers);
    pages_prefault(numbers, profile->stacks.count * sizeof *numbers);
    return numbers;
}

/* For each stack, the nodes of its leaf and of all stacks that go on from it. */
static uint32_t *count_nodes(const struct profile *profile)
{
    uint32_t *sizes = number_for_each_stack(profile);
    for (size_t id = profile->stacks.count; id-- > 1;) {
        const struct stack *stack = &profile->stacks.items[id];
        sizes[id] += profile->frames.items[stack->frame].location_count;
        sizes[stack->caller] += sizes[id];
    }
    return sizes;
}

/* A caller has a lower id than its callees, so it has its place when they need theirs. */
static void place_nodes(struct cost_tree *tree, const struct frame_subjects *found)
{
    const struct profile *profile = tree->profile;
    AUTO_FREE uint32_t *sizes = count_nodes(profile);
    AUTO_FREE uint32_t *next_free = number_for_each_stack(profile);
    vector_reserve(&tree->nodes, (size_t)sizes[0] + 1);
    tree->nodes.count = (size_t)sizes[0] + 1;
    pages_prefault(tree->nodes.items, tree->nodes.count * sizeof *tree->nodes.items);
    tree->nodes.items[0] = (struct tree_node){.end = sizes[0] + 1};
    next_free[0] = 1;
    for (stack_id id = 1; id < profile->stacks.count; id++) {
        const struct stack *stack = &profile->stacks.items[id];
        const struct frame *frame = &profile->frames.items[stack->frame];
        uint32_t parent = tree->node_of_stack[stack->caller];
        next_free[id] = next_free[stack->caller];
        next_free[stack->caller] += sizes[id];
        for (uint32_t depth = 0; depth < frame->location_count; depth++) {
            tree->nodes.items[next_free[id]] = (struct tree_node){
                .location = &frame->locations[depth],
                .subject = found->subjects.items[found->starts[stack->frame] + depth],
                .parent = parent,
                .end = next_free[stack->caller],
                .is_inlined = depth > 0,
            };
            parent = next_free[id]++;
        }
        tree->node_of_stack[id] = parent;
    }
}

struct cost_tree cost_tree_build(const struct profile *profile, bool lines)
{
    struct cost_tree tree = {.profile = profile, .node_of_stack = number_for_each_stack(profile)};
    struct frame_subjects found = find_subjects(&tree, lines);
    place_nodes(&tree, &found);
    vector_free(&found.subjects);
    free(found.starts);
    for (uint32_t id = (uint32_t)tree.nodes.count; id-- > 1;) {
        struct subject *subject = &tree.subjects.items[tree.nodes.items[id].subject];
        tree.nodes.items[id].next_occurrence = subject->first_occurrence;
        subject->first_occurrence = id;
    }
    return tree;
}

static void weigh_nodes(struct cost_tree *tree, const struct event_tally *event)
{
    struct tree_node *nodes = tree->nodes.items;
    vector_for_each (node, &tree->nodes) {
        node->cost = (struct cost){0};
        node->is_present = node->has_callees = false;
    }
    vector_for_each (entry, &event->entries) {
        struct tree_node *leaf = &nodes[tree->node_of_stack[entry->stack]];
        uint64_t weight = entry->measures.weight;
        cost_add(&leaf->cost,
                 &(struct cost){weight, weight, entry->state == STATE_RUNNING ? 0 : weight,
                                entry->measures.calls});
        leaf->is_present = true;
    }
    for (size_t id = tree->nodes.count; id-- > 1;) {
        if (!nodes[id].is_present)
            continue;
        struct tree_node *parent = &nodes[nodes[id].parent];
        parent->is_present = parent->has_callees = true;
        parent->cost.total += nodes[id].cost.total;
        parent->cost.waiting += nodes[id].cost.waiting;
    }
}

void cost_tree_weigh(struct cost_tree *tree, const struct event_tally *event)
{
    weigh_nodes(tree, event);
    vector_for_each (subject, &tree->subjects) {
        subject->sum = (struct folded_cost){0};
        subject->is_present = false;
    }
    cost_tree_for_each (id, tree) {
        const struct tree_node *node = &tree->nodes.items[id];
        struct subject *subject = &tree->subjects.items[node->subject];
        subject->is_inlined = node->is_inlined && (subject->is_inlined || !subject->is_present);
        subject->is_present = true;
        fold_tree_node(&subject->sum, tree, id);
    }
}

struct cost_tree cost_tree_of(const struct totals *totals)
{
    struct cost_tree tree = cost_tree_build(totals->profile, totals->filters->lines);
    cost_tree_weigh(&tree, totals->event);
    return tree;
}

void cost_tree_free(struct cost_tree *tree)
{
    vector_free(&tree->subjects);
    vector_free(&tree->nodes);
    free(TAKE(tree->node_of_stack));
}
