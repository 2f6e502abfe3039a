#include "analysis/costs/cost_tree.h"

#include "base/pages.h"

/* Gives the first place of each frame, and then the end of the last one's. */
static uint32_t *find_places(struct cost_tree *tree, bool lines)
{
    const struct profile *profile = tree->profile;
    uint32_t *starts = allocate(profile->frames.count + 1, sizeof *starts);
    AUTO_FREE caption_list captions = {0};
    CLEANUP(hash_index_free) struct hash_index index = {0};
    for (function_id id = 0; id < profile->functions.count; id++)
        vector_push(&captions,
                    caption_of_location(profile, &(struct location){.function = id}, false, false));
    vector_push(&tree->places, (struct tree_place){0});
    vector_for_each (frame, &profile->frames) {
        starts[frame - profile->frames.items] = (uint32_t)tree->places.count;
        for (uint32_t depth = 0; depth < frame->location_count; depth++) {
            const struct location *location = &frame->locations[depth];
            uint32_t subject = location->function;
            if (lines && location->line) {
                struct caption caption = caption_of_location(profile, location, false, true);
                subject = caption_intern(&captions, &index, &caption);
            }
            vector_push(&tree->places, (struct tree_place){location, subject, depth > 0});
        }
    }
    starts[profile->frames.count] = (uint32_t)tree->places.count;
    vector_reserve(&tree->subjects, captions.count);
    vector_for_each (caption, &captions)
        vector_push(&tree->subjects, (struct subject){.caption = *caption});
    return starts;
}

static uint32_t *number_for_each_stack(const struct profile *profile)
{
    uint32_t *numbers = allocate(profile->stacks.count, sizeof *numbers);
    pages_prefault(numbers, profile->stacks.count * sizeof *numbers);
    return numbers;
}

/* For each stack, the nodes of its leaf and of all stacks that go on from it. */
static uint32_t *count_nodes(const struct profile *profile, const uint32_t *starts)
{
    uint32_t *sizes = number_for_each_stack(profile);
    for (size_t id = profile->stacks.count; id-- > 1;) {
        const struct stack *stack = &profile->stacks.items[id];
        sizes[id] += starts[stack->frame + 1] - starts[stack->frame];
        sizes[stack->caller] += sizes[id];
    }
    return sizes;
}

/* A caller has a lower id than its callees, so it has its nodes when they need theirs. */
static void lay_out_nodes(struct cost_tree *tree, const uint32_t *starts)
{
    const struct profile *profile = tree->profile;
    /* Once a stack has its nodes, this has where those of its next callee go. */
    AUTO_FREE uint32_t *room = count_nodes(profile, starts);
    uint32_t count = room[0] + 1;
    struct tree_node *nodes = vector_reserve(&tree->nodes, (size_t)count + 1);
    tree->nodes.count = count;
    pages_prefault(nodes, count * sizeof *nodes);
    nodes[0] = nodes[count] = (struct tree_node){.end = count};
    room[0] = 1;
    for (stack_id id = 1; id < profile->stacks.count; id++) {
        struct stack stack = profile->stacks.items[id];
        uint32_t parent = tree->node_of_stack[stack.caller];
        uint32_t next = room[stack.caller];
        uint32_t end = room[stack.caller] = next + room[id];
        for (uint32_t place = starts[stack.frame]; place < starts[stack.frame + 1]; place++) {
            nodes[next] = (struct tree_node){place, parent, end, 0};
            parent = next++;
        }
        room[id] = next;
        tree->node_of_stack[id] = parent;
    }
}

struct cost_tree cost_tree_build(const struct profile *profile, bool lines)
{
    struct cost_tree tree = {.profile = profile, .node_of_stack = number_for_each_stack(profile)};
    AUTO_FREE uint32_t *starts = find_places(&tree, lines);
    lay_out_nodes(&tree, starts);
    return tree;
}

static void weigh_nodes(struct cost_tree *tree, const struct event_tally *event)
{
    struct tree_node *nodes = tree->nodes.items;
    AUTO_FREE bool *ends_stack = allocate(tree->nodes.count + 1, sizeof *ends_stack);
    vector_for_each (entry, &event->entries)
        ends_stack[tree->node_of_stack[entry->stack]] = true;
    uint32_t count = 0;
    for (size_t id = 0; id <= tree->nodes.count; count += ends_stack[id++])
        nodes[id].sums_before = count;
    tree->sums.count = 0;
    vector_resize(&tree->sums, (size_t)count + 1);
    struct running_sum *sums = tree->sums.items;
    vector_for_each (entry, &event->entries) {
        struct running_sum *sum = &sums[nodes[tree->node_of_stack[entry->stack]].sums_before + 1];
        sum->weight += entry->measures.weight;
        sum->waiting += entry->state == STATE_RUNNING ? 0 : entry->measures.weight;
        sum->calls += entry->measures.calls;
    }
    for (uint32_t i = 1; i <= count; i++) {
        sums[i].weight += sums[i - 1].weight;
        sums[i].waiting += sums[i - 1].waiting;
        sums[i].calls += sums[i - 1].calls;
    }
}

void cost_tree_weigh(struct cost_tree *tree, const struct event_tally *event)
{
    tree->event = event;
    weigh_nodes(tree, event);
    /* More of these fit in the cache than of the subjects. */
    AUTO_FREE struct folded_cost *sums = allocate(tree->subjects.count, sizeof *sums);
    AUTO_FREE bool *has_own_frame = allocate(tree->subjects.count, sizeof *has_own_frame);
    cost_tree_for_each (id, tree) {
        const struct tree_place *place = place_of_node(tree, id);
        has_own_frame[place->subject] |= !place->is_inlined;
        fold_tree_node(&sums[place->subject], tree, id);
    }
    for (size_t id = 0; id < tree->subjects.count; id++) {
        struct subject *subject = &tree->subjects.items[id];
        subject->sum = sums[id];
        subject->is_present = sums[id].counted_until;
        subject->is_inlined = subject->is_present && !has_own_frame[id];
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
    vector_free(&tree->places);
    vector_free(&tree->nodes);
    vector_free(&tree->sums);
    free(TAKE(tree->node_of_stack));
}
