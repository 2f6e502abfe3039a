#include "analysis/short_tree.h"

#include "analysis/authorship.h"
#include "base/map.h"
#include "profile/package.h"

/* Where the walk of the whole tree stands at one of its nodes. */
struct position {
    uint32_t shown;     /* the nearest node that is kept */
    uint32_t innermost; /* the caption of the last function in a library that was not, or 0 */
    bool is_in_library, is_importing, has_skipped;
    bool is_under_python, is_above_python;
};

struct builder {
    const struct profile *profile;
    struct call_tree whole;
    struct authorship authorship; /* zeroed if nothing is left out */
    short_tree nodes;
    struct map positions; /* by parent and caption */
};

static uint32_t child_of(struct builder *builder, uint32_t parent, uint32_t caption, bool skips)
{
    uint32_t position = map_position(&builder->positions, key_of_pair(parent, caption));
    if (position == builder->nodes.count)
        vector_push(&builder->nodes,
                    (struct short_node){builder->whole.captions.items[caption], .parent = parent});
    builder->nodes.items[position].skips_frames |= skips;
    return position;
}

/* The node that has the time of this position as its own. */
static uint32_t leaf_at(struct builder *builder, const struct position *at)
{
    return at->innermost ? child_of(builder, at->shown, at->innermost, at->has_skipped) : at->shown;
}

/* Moves from a node's parent to the node. True if that is kept, or is now the innermost. */
static bool step(struct builder *builder, struct position *at, const struct call_node *node)
{
    const struct caption *caption = &builder->whole.captions.items[node->caption];
    const struct function *function = &builder->profile->functions.items[caption->function];
    bool shortens = builder->authorship.has_own && caption->function;
    enum author author =
        shortens ? builder->authorship.by_function[caption->function] : AUTHOR_UNKNOWN;
    at->is_under_python |= function->kind == CODE_PYTHON;
    at->is_importing = is_part_of_import(function, author, at->is_importing);
    bool starts_python = at->is_above_python && !at->is_under_python && !function->synthetic;
    if (shortens && author != AUTHOR_OWN &&
        (starts_python || (at->is_importing && !at->is_in_library)))
        return false;
    if (at->is_in_library && author != AUTHOR_OWN && function_is_code(function)) {
        bool is_named = is_in_python_package(builder->profile, function) &&
                        is_worth_naming(function) && author != AUTHOR_IMPORTER;
        at->has_skipped |= is_named && at->innermost;
        at->innermost = is_named ? node->caption : at->innermost;
        return is_named;
    }
    bool is_recursive =
        !at->innermost && builder->whole.nodes.items[node->parent].caption == node->caption;
    if (is_recursive)
        builder->nodes.items[at->shown].is_recursive = true;
    else if (function->synthetic)
        at->shown = child_of(builder, leaf_at(builder, at), node->caption, false);
    else
        at->shown = child_of(builder, at->shown, node->caption, at->innermost);
    at->is_in_library = function->synthetic ? at->is_in_library : author == AUTHOR_LIBRARY;
    at->innermost = 0;
    at->has_skipped = false;
    return true;
}

static void walk(struct builder *builder)
{
    const struct call_tree *whole = &builder->whole;
    AUTO_FREE struct position *positions = allocate(whole->nodes.count, sizeof *positions);
    for (size_t id = whole->nodes.count; id-- > 1;) {
        const struct call_node *node = &whole->nodes.items[id];
        positions[node->parent].is_above_python |=
            positions[id].is_above_python ||
            whole->captions.items[node->caption].layer == LAYER_PYTHON;
    }
    builder->nodes.items[0].self = whole->nodes.items[0].self;
    for (size_t id = 1; id < whole->nodes.count; id++) {
        const struct call_node *node = &whole->nodes.items[id];
        struct position at = positions[node->parent];
        at.is_above_python = positions[id].is_above_python;
        uint64_t calls = step(builder, &at, node) ? node->calls : 0;
        positions[id] = at;
        if (!node->self && !calls)
            continue;
        uint32_t leaf = leaf_at(builder, &at);
        builder->nodes.items[leaf].self += node->self;
        builder->nodes.items[leaf].calls += calls;
    }
}

short_tree short_tree_of(const struct totals *totals)
{
    struct builder builder = {.profile = totals->profile, .whole = call_tree_build(totals)};
    if (!totals->filters->all_frames)
        builder.authorship = authorship_of(totals->profile, totals->event);
    child_of(&builder, 0, 0, false);
    walk(&builder);
    for (size_t id = builder.nodes.count; id-- > 0;) {
        struct short_node *node = &builder.nodes.items[id];
        node->total += node->self;
        if (id)
            builder.nodes.items[node->parent].total += node->total;
    }
    call_tree_free(&builder.whole);
    authorship_free(&builder.authorship);
    map_free(&builder.positions);
    return builder.nodes;
}
