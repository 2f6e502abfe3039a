#include "ui/browser/cost_tree.h"

#include "base/hash.h"
#include "base/map.h"
#include "profile/level.h"

uint64_t key_of_text(uint64_t seed, const char *text)
{
    return hash_mix(seed, hash_bytes(text, strlen(text)));
}

uint64_t key_of_function(const struct profile *profile, function_id id)
{
    const struct function *function = &profile->functions.items[id];
    const struct module *module = &profile->modules.items[function->module];
    uint64_t key = key_of_text(key_of_text(module->variant, module->path), module->build_id);
    key = hash_mix(key, key_of_pair(function->kind, identifying_line(function)));
    key = key_of_text(key_of_text(key, function->signature), function->variant);
    return key_of_text(key_of_text(key, function->bare_name), function->file);
}

struct builder {
    const struct profile *profile;
    bool lines;
    struct cost_tree tree;
    caption_list captions; /* by subject */
    struct hash_index caption_index;
    VECTOR(uint32_t) subjects; /* of the locations of all frames, one frame after another */
    size_t *frame_starts;      /* in `subjects` */
};

static void add_location(struct builder *builder, const struct frame *frame, uint32_t depth)
{
    const struct profile *profile = builder->profile;
    struct caption caption = caption_of_location(profile, frame, depth, builder->lines);
    const struct function *function = &profile->functions.items[caption.function];
    caption.inlined = false;
    caption.layer = layer_of_function(function, false);
    uint32_t id = caption_intern(&builder->captions, &builder->caption_index, &caption);
    vector_push(&builder->subjects, id);
    if (id < builder->tree.subjects.count)
        return;
    struct subject subject = {
        .caption = caption,
        .key = key_of_function(profile, caption.function),
        .module_key = key_of_text(function->kind, function_origin(profile, function)),
    };
    if (caption.line)
        subject.key = key_of_text(hash_mix(subject.key, caption.line), caption.file);
    vector_push(&builder->tree.subjects, subject);
}

static void add_nodes(struct builder *builder, stack_id id)
{
    struct cost_tree *tree = &builder->tree;
    const struct stack *stack = &builder->profile->stacks.items[id];
    size_t start = builder->frame_starts[stack->frame];
    uint32_t parent = tree->node_of_stack[stack->caller];
    for (size_t i = start; i < builder->frame_starts[stack->frame + 1]; i++) {
        struct tree_node node = {.subject = builder->subjects.items[i],
                                 .parent = parent,
                                 .next_sibling = tree->nodes.items[parent].first_child,
                                 .is_inlined = i > start};
        tree->nodes.items[parent].first_child = (uint32_t)tree->nodes.count;
        parent = (uint32_t)tree->nodes.count;
        vector_push(&tree->nodes, node);
    }
    tree->node_of_stack[id] = parent;
}

/* Walks the tree depth first, keeping for each subject its outermost node on the path. */
static void find_occurrences(struct cost_tree *tree)
{
    struct tree_node *nodes = tree->nodes.items;
    AUTO_FREE uint32_t *on_path = allocate(tree->subjects.count, sizeof *on_path);
    for (uint32_t id = nodes[0].first_child; id;) {
        struct subject *subject = &tree->subjects.items[nodes[id].subject];
        if (!on_path[nodes[id].subject]) {
            on_path[nodes[id].subject] = id;
            nodes[id].next_occurrence = subject->first_occurrence;
            subject->first_occurrence = id;
        }
        nodes[id].outermost = on_path[nodes[id].subject];
        uint32_t next = nodes[id].first_child;
        for (; !next && id; id = nodes[id].parent) {
            if (nodes[id].outermost == id)
                on_path[nodes[id].subject] = 0;
            next = nodes[id].next_sibling;
        }
        id = next;
    }
}

struct cost_tree cost_tree_build(const struct profile *profile, bool lines)
{
    AUTO_FREE size_t *frame_starts = allocate(profile->frames.count + 1, sizeof *frame_starts);
    struct builder builder = {.profile = profile, .lines = lines, .frame_starts = frame_starts};
    for (size_t id = 0; id < profile->frames.count; id++) {
        for (uint32_t depth = 0; depth < profile->frames.items[id].location_count; depth++)
            add_location(&builder, &profile->frames.items[id], depth);
        frame_starts[id + 1] = builder.subjects.count;
    }
    builder.tree.node_of_stack = allocate(profile->stacks.count, sizeof(uint32_t));
    vector_reserve(&builder.tree.nodes, profile->stacks.count);
    vector_push(&builder.tree.nodes, (struct tree_node){0});
    for (stack_id id = 1; id < profile->stacks.count; id++)
        add_nodes(&builder, id);
    find_occurrences(&builder.tree);
    vector_free(&builder.captions);
    hash_index_free(&builder.caption_index);
    vector_free(&builder.subjects);
    return builder.tree;
}

void cost_tree_free(struct cost_tree *tree)
{
    vector_free(&tree->subjects);
    vector_free(&tree->nodes);
    free(TAKE(tree->node_of_stack));
}

static void pass_upwards(struct cost_tree *tree, uint32_t id)
{
    const struct tree_node *node = &tree->nodes.items[id];
    struct tree_node *parent = &tree->nodes.items[node->parent];
    parent->is_present = parent->has_callees = true;
    parent->cost.total += node->cost.total;
    parent->cost.waiting += node->cost.waiting;
    tree->nodes.items[node->outermost].own += node->cost.self;

    struct subject *subject = &tree->subjects.items[node->subject];
    subject->is_inlined = node->is_inlined && (subject->is_inlined || !subject->is_present);
    subject->is_present = true;
    struct cost cost = node->cost;
    if (node->outermost != id)
        cost.total = cost.waiting = 0;
    cost_add(&subject->cost, &cost);
}

void cost_tree_weigh(struct cost_tree *tree, const struct event_tally *event)
{
    vector_for_each (subject, &tree->subjects) {
        subject->cost = (struct cost){0};
        subject->is_present = false;
    }
    vector_for_each (node, &tree->nodes) {
        node->cost = (struct cost){0};
        node->own = 0;
        node->is_present = node->has_callees = false;
    }
    vector_for_each (entry, &event->entries) {
        struct tree_node *leaf = &tree->nodes.items[tree->node_of_stack[entry->stack]];
        struct cost cost = cost_of_entry(entry);
        cost_add(&leaf->cost, &cost);
        leaf->is_present = true;
    }
    for (uint32_t id = (uint32_t)tree->nodes.count; id-- > 1;)
        if (tree->nodes.items[id].is_present)
            pass_upwards(tree, id);
}
