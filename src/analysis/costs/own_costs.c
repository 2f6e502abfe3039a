#include "analysis/costs/own_costs.h"

/* What a node of the tree is charged to. */
struct charge {
    uint32_t line;      /* a position plus one; 0 if no own code is on its stack */
    function_id callee; /* the first function under that line that has a name to show */
    bool is_importing;
};

struct builder {
    const struct cost_tree *tree;
    struct own_costs costs;
    VECTOR(struct own_line) lines;
    struct map function_positions, line_positions;
    struct map callee_weights; /* by the line's position and the callee */
    struct fold by_caller;     /* by the calling line's position and the function */
};

static struct own_function *function_at(struct builder *builder, function_id id)
{
    uint32_t position = map_position(&builder->function_positions, id);
    if (position == builder->costs.functions.count)
        vector_push(&builder->costs.functions, (struct own_function){.function = id});
    return &builder->costs.functions.items[position];
}

static struct charge enter_own_code(struct builder *builder, uint32_t id, struct charge caller)
{
    const struct cost_tree *tree = builder->tree;
    const struct location *place = place_of_node(tree, id)->location;
    uint32_t position =
        map_position(&builder->line_positions, key_of_pair(place->function, place->line));
    if (position == builder->lines.count)
        vector_push(&builder->lines, (struct own_line){.place = *place});
    fold_tree_node(&builder->lines.items[position].sum, tree, id);
    if (fold_tree_node(&function_at(builder, place->function)->sum, tree, id) && caller.line)
        fold_tree_node(fold_at(&builder->by_caller, key_of_pair(caller.line - 1, place->function)),
                       tree, id);
    return (struct charge){.line = position + 1};
}

static void charge_nodes(struct builder *builder, const enum author *authors)
{
    const struct cost_tree *tree = builder->tree;
    AUTO_FREE struct charge *charges = allocate(tree->nodes.count, sizeof *charges);
    cost_tree_for_each (id, tree) {
        function_id function = place_of_node(tree, id)->location->function;
        struct charge charge = charges[tree->nodes.items[id].parent];
        const struct function *row = &tree->profile->functions.items[function];
        charge.is_importing = is_part_of_import(row, authors[function], charge.is_importing);
        if (authors[function] == AUTHOR_OWN)
            charge = enter_own_code(builder, id, charge);
        else if (row->synthetic == SYNTHETIC_COLLECTION)
            charge = (struct charge){0};
        else if (!charge.callee && !charge.is_importing && is_worth_naming(row))
            charge.callee = function;
        charges[id] = charge;
        uint64_t self = node_cost(tree, id).self;
        if (!charge.line || !self || !builder->lines.items)
            continue;
        struct own_line *line = &builder->lines.items[charge.line - 1];
        line->own += self;
        union map_value *weight =
            map_insert(&builder->callee_weights, key_of_pair(charge.line, charge.callee));
        weight->number += self;
        if (charge.callee && weight->number > line->callee_weight) {
            line->callee = charge.callee;
            line->callee_weight = weight->number;
        }
    }
}

static void choose_callers(struct builder *builder)
{
    vector_for_each (row, &builder->by_caller.rows) {
        struct own_function *function = function_at(builder, (function_id)row->key);
        if (row->sum.cost.total > function->caller_weight) {
            function->caller = builder->lines.items[row->key >> 32].place;
            function->caller_weight = row->sum.cost.total;
        }
    }
}

static int compare_lines(const void *left, const void *right)
{
    const struct own_line *a = left;
    const struct own_line *b = right;
    return compare_u64(b->own, a->own) ?: compare_u64(a->place.line, b->place.line);
}

static int compare_functions(const void *left, const void *right)
{
    const struct own_function *a = left;
    const struct own_function *b = right;
    return compare_u64(b->own, a->own) ?: compare_u64(a->function, b->function);
}

struct own_costs own_costs_of(const struct cost_tree *tree)
{
    CLEANUP(authorship_free)
    struct authorship authorship = authorship_of(tree->profile, tree->event);
    if (!authorship.has_own)
        return (struct own_costs){0};
    struct builder builder = {.tree = tree, .costs.package = TAKE(authorship.package)};
    charge_nodes(&builder, authorship.by_function);
    choose_callers(&builder);
    vector_sort(&builder.lines, compare_lines);
    vector_for_each (line, &builder.lines) {
        struct own_function *function = function_at(&builder, line->place.function);
        function->own += line->own;
        if (line->own)
            vector_push(&function->lines, *line);
    }
    vector_sort(&builder.costs.functions, compare_functions);
    while (builder.costs.functions.count && !vector_last(&builder.costs.functions)->own)
        builder.costs.functions.count--;
    vector_free(&builder.lines);
    map_free(&builder.function_positions);
    map_free(&builder.line_positions);
    map_free(&builder.callee_weights);
    fold_free(&builder.by_caller);
    return builder.costs;
}

void own_costs_free(struct own_costs *costs)
{
    vector_for_each (function, &costs->functions)
        vector_free(&function->lines);
    vector_free(&costs->functions);
    free(costs->package);
}
