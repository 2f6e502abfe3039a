#include "analysis/costs/line_costs.h"

struct builder {
    const struct cost_tree *tree;
    const char *path; /* the file that is wanted, or NULL for the function of `costs` */
    struct line_costs costs;
    struct hash_index line_index;
    struct fold by_callee;      /* by the position of the line and the callee */
    struct map inlined_callees; /* with the keys of `by_callee` */
    struct map inlined;
};

static const char *file_of(const struct cost_tree *tree, const struct location *location)
{
    return *location->file && location->line
               ? location->file
               : tree->profile->functions.items[location->function].file;
}

static uint32_t intern_line(struct builder *builder, const struct location *location)
{
    const char *file = file_of(builder->tree, location);
    uint64_t hash = seeded_mix((uintptr_t)file, location->line);
    hash_index_for_each (probe, &builder->line_index, hash) {
        const struct line_cost *known = &builder->costs.lines.items[probe.row];
        if (known->file == file && known->line == location->line)
            return probe.row;
    }
    hash_index_add(&builder->line_index, hash, (uint32_t)builder->costs.lines.count);
    vector_push(&builder->costs.lines, (struct line_cost){.file = file, .line = location->line});
    return (uint32_t)builder->costs.lines.count - 1;
}

static void note_inlined(struct builder *builder, function_id function)
{
    if (function != builder->costs.function && !map_insert(&builder->inlined, function)->number++)
        vector_push(&builder->costs.inlined, function);
}

static void fold_nodes(struct builder *builder, function_id host)
{
    const struct cost_tree *tree = builder->tree;
    /* For each node of the function, the position of its line plus one. */
    AUTO_FREE uint32_t *lines = allocate(tree->nodes.count, sizeof *lines);
    /* The levels of one frame follow one another. These are about those so far. */
    bool is_in_host = false;
    bool is_in_function = false;
    cost_tree_for_each (id, tree) {
        const struct tree_place *place = place_of_node(tree, id);
        uint32_t parent = tree->nodes.items[id].parent;
        function_id function = place->location->function;
        is_in_host &= place->is_inlined;
        is_in_function &= place->is_inlined;
        if (lines[parent]) {
            uint64_t call = key_of_pair(lines[parent] - 1, function);
            fold_tree_node(fold_at(&builder->by_callee, call), tree, id);
            if (place->is_inlined)
                map_insert(&builder->inlined_callees, call);
        }
        if (is_in_function)
            note_inlined(builder, function);
        if (builder->path ? file_of(builder->tree, place->location) == builder->path
                          : function == builder->costs.function && (is_in_host || !host)) {
            lines[id] = intern_line(builder, place->location) + 1;
            fold_tree_node(&builder->costs.lines.items[lines[id] - 1].sum, tree, id);
            fold_tree_node(&builder->costs.sum, tree, id);
            is_in_function = true;
        }
        is_in_host |= function == host;
    }
}

void line_totals_find(const struct cost_tree *tree, line_total_list *totals, function_id host)
{
    CLEANUP(map_free) struct map wanted = {0};
    vector_for_each (total, totals)
        map_insert(&wanted, total->path ? (uintptr_t)total->path : total->function)->pointer =
            total;
    if (!totals->count)
        return;
    bool is_in_host = false;
    cost_tree_for_each (id, tree) {
        const struct location *location = place_of_node(tree, id)->location;
        is_in_host &= place_of_node(tree, id)->is_inlined;
        struct line_total *total = map_pointer(
            &wanted, totals->items->path ? (uintptr_t)file_of(tree, location) : location->function);
        if (total && (is_in_host || !host)) {
            total->is_present = true;
            total->has_lines |= location->line != 0;
            fold_tree_node(&total->sum, tree, id);
        }
        is_in_host |= location->function == host;
    }
}

bool line_cost_add_callee(struct line_cost *cost, function_id callee, uint64_t weight)
{
    if (cost->callee_count++ && weight <= cost->callee_weight)
        return false;
    cost->callee_weight = weight;
    cost->callee = callee;
    return true;
}

static void choose_callees(struct builder *builder)
{
    struct line_costs *costs = &builder->costs;
    vector_for_each (row, &builder->by_callee.rows) {
        struct line_cost *cost = &costs->lines.items[row->key >> 32];
        if (line_cost_add_callee(cost, (function_id)row->key, row->sum.cost.total))
            cost->callee_is_inlined = map_find(&builder->inlined_callees, row->key);
    }
}

static int compare_lines(const void *left, const void *right, void *own_file)
{
    const struct line_cost *a = left;
    const struct line_cost *b = right;
    if (a->file == b->file)
        return compare_u64(a->line, b->line);
    int order = (b->file == own_file) - (a->file == own_file);
    return order ? order : strcmp(a->file, b->file);
}

static struct line_costs build(const struct cost_tree *tree, function_id function, function_id host,
                               const char *path)
{
    struct builder builder = {.tree = tree, .path = path, .costs = {.function = function}};
    vector_reserve(&builder.costs.lines, 1);
    fold_nodes(&builder, host);
    choose_callees(&builder);
    qsort_r(builder.costs.lines.items, builder.costs.lines.count, sizeof(struct line_cost),
            compare_lines, (void *)tree->profile->functions.items[function].file);
    hash_index_free(&builder.line_index);
    fold_free(&builder.by_callee);
    map_free(&builder.inlined_callees);
    map_free(&builder.inlined);
    return builder.costs;
}

struct line_costs line_costs_of(const struct cost_tree *tree, function_id function,
                                function_id host)
{
    return build(tree, function, host, NULL);
}

struct line_costs line_costs_of_file(const struct cost_tree *tree, const char *path)
{
    return build(tree, 0, 0, path);
}

void line_costs_free(struct line_costs *costs)
{
    vector_free(&costs->lines);
    vector_free(&costs->inlined);
}

const struct line_cost *line_costs_hottest(const struct line_costs *costs)
{
    const struct line_cost *hottest = NULL;
    vector_for_each (cost, &costs->lines)
        if (!hottest || !hottest->line ||
            (cost->line && cost->sum.cost.total > hottest->sum.cost.total))
            hottest = cost;
    return hottest;
}

void describe_callees(struct buffer *text, const struct profile *profile,
                      const struct line_cost *cost)
{
    if (!cost->callee || cost->callee_weight < cost->sum.cost.total / 10)
        return;
    buffer_add_string(text, profile->functions.items[cost->callee].name);
    if (cost->callee_is_inlined)
        buffer_add_string(text, " (inlined)");
    if (cost->callee_count > 1)
        buffer_printf(text, " and %u more", cost->callee_count - 1);
}
