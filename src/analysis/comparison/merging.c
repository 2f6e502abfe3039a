/* Adds the call trees of all runs together, by path and by function. */
#include "analysis/comparison/steps.h"

#include "analysis/costs/fold.h"
#include "base/pages.h"

#include <math.h>

/* The width in the merged tree of one percent. */
#define WIDTH_PER_PERCENT 1e7

/* Adds all that one run has of a node or a function. */
static void add_run(const struct comparison *comparison, const struct run *run,
                    struct amounts *amounts, const struct cost *cost)
{
    enum side side = run->side;
    double scale = percent_at(comparison, side, comparison->sums[side].weight) /
                   (double)run->totals->event->measures.weight;
    amounts->self.weights[side] += cost->self;
    amounts->total.weights[side] += cost->total;
    amounts->calls[side] += cost->calls;
    moments_add(&amounts->self.runs[side], (double)cost->self * scale);
    moments_add(&amounts->total.runs[side], (double)cost->total * scale);
}

static struct cost cost_of_node(const struct call_node *node)
{
    return (struct cost){node->self, node->total, .calls = node->calls};
}

/* Adds one run's tree to the paths of all, and gives the path of each of its nodes. */
static path_id *add_paths(struct caption_paths *paths, const struct call_tree *tree,
                          const uint32_t *captions)
{
    path_id *merged = allocate(tree->nodes.count, sizeof *merged);
    for (size_t id = 1; id < tree->nodes.count; id++) {
        const struct call_node *node = &tree->nodes.items[id];
        merged[id] = caption_paths_extend(paths, merged[node->parent], captions[node->caption]);
    }
    return merged;
}

/* Several nodes of a run can have one path, and only their sum is that run's amount. */
static void add_amounts(struct comparison *comparison, const struct run *run,
                        const struct call_tree *tree, const path_id *paths,
                        const uint32_t *node_of_path)
{
    AUTO_FREE uint32_t *last_part = allocate(comparison->tree.nodes.count, sizeof *last_part);
    AUTO_FREE uint32_t *earlier_part = allocate(tree->nodes.count, sizeof *earlier_part);
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        earlier_part[id] = last_part[paths[id]];
        last_part[paths[id]] = id;
    }
    for (uint32_t id = 0; id < tree->nodes.count; id++) {
        if (last_part[paths[id]] != id)
            continue;
        struct cost sum = cost_of_node(&tree->nodes.items[id]);
        for (uint32_t part = earlier_part[id]; part; part = earlier_part[part]) {
            struct cost cost = cost_of_node(&tree->nodes.items[part]);
            cost_add(&sum, &cost);
        }
        add_run(comparison, run, &comparison->nodes[node_of_path[paths[id]]], &sum);
    }
}

static void set_widths(struct comparison *comparison)
{
    struct call_tree *tree = &comparison->tree;
    double most = 100 + percent_at(comparison, AFTER, comparison->sums[AFTER].weight);
    double scale = fmin(WIDTH_PER_PERCENT, LARGEST_AMOUNT / most);
    for (size_t id = 0; id < tree->nodes.count; id++) {
        const uint64_t *self = comparison->nodes[id].self.weights;
        if (!self[BEFORE] && !self[AFTER])
            continue;
        double larger = fmax(percent_at(comparison, BEFORE, self[BEFORE]),
                             percent_at(comparison, AFTER, self[AFTER]));
        tree->nodes.items[id].self = tree->nodes.items[id].total = (uint64_t)ceil(larger * scale);
    }
    call_tree_add_up(tree);
}

void comparison_merge_trees(struct comparison *comparison, const struct call_tree *trees)
{
    const run_list *runs = comparison->runs;
    struct caption_paths merged = {0};
    vector_for_each (caption, &comparison->matching.captions)
        vector_push(&merged.captions, *caption);
    vector_push(&merged.paths, (struct caption_path){0});
    AUTO_FREE path_id **paths = allocate(runs->count, sizeof *paths);
    for (size_t run = 0; run < runs->count; run++)
        paths[run] = add_paths(&merged, &trees[run], comparison->matching.caption_of[run]);
    AUTO_FREE uint32_t *node_of_path = call_tree_lay_out(&comparison->tree, &merged);
    caption_paths_free(&merged);
    size_t count = comparison->tree.nodes.count;
    comparison->nodes = allocate(count, sizeof *comparison->nodes);
    pages_prefault(comparison->nodes, count * sizeof *comparison->nodes);
    for (size_t run = 0; run < runs->count; run++) {
        add_amounts(comparison, &runs->items[run], &trees[run], paths[run], node_of_path);
        free(paths[run]);
    }
    set_widths(comparison);
}

struct amounts *comparison_sum_functions(const struct comparison *comparison,
                                         const struct call_tree *trees)
{
    size_t count = comparison->tree.captions.count;
    struct amounts *amounts = allocate(count, sizeof *amounts);
    for (size_t run = 0; run < comparison->runs->count; run++) {
        AUTO_FREE struct folded_cost *sums = allocate(count, sizeof *sums);
        for (uint32_t id = 0; id < trees[run].nodes.count; id++) {
            const struct call_node *node = &trees[run].nodes.items[id];
            struct cost cost = cost_of_node(node);
            fold_node(&sums[comparison->matching.caption_of[run][node->caption]], id, node->end,
                      &cost);
        }
        for (size_t caption = 0; caption < count; caption++)
            add_run(comparison, &comparison->runs->items[run], &amounts[caption],
                    &sums[caption].cost);
    }
    return amounts;
}
