#include "analysis/comparison/comparison.h"

#include "analysis/comparison/noise.h"
#include "analysis/costs/fold.h"
#include "base/map.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* The width in the merged tree of one percent. */
#define WIDTH_PER_PERCENT 1e7
/* Keeps widths within 64 bits, however much larger AFTER is. */
#define WIDEST 1e18

/* Folded text has no unit. Beside a profile of time, one with a period is taken as time too. */
static bool have_one_unit(const struct totals *a, const struct totals *b)
{
    bool same_name = strcmp(a->type.name, b->type.name) == 0;
    bool a_is_text = (a->type.attributes & TYPE_UNNAMED) && hidden_period_of(a);
    bool b_is_text = (b->type.attributes & TYPE_UNNAMED) && hidden_period_of(b);
    if (a_is_text || b_is_text)
        return (a_is_text || totals_are_time(a)) && (b_is_text || totals_are_time(b));
    return strcmp(a->type.unit, b->type.unit) == 0 && (same_name || totals_are_time(a));
}

static void choose_scale(struct comparison *comparison)
{
    const struct totals *const *sides = comparison->sides;
    if (!comparison->by_share && !have_one_unit(sides[BEFORE], sides[AFTER])) {
        comparison->by_share = true;
        vector_push(&comparison->remarks,
                    format_string("The files do not measure in one unit (%s and %s), so shares of "
                                  "each one's total are compared.",
                                  sides[BEFORE]->type.name, sides[AFTER]->type.name));
    }
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        uint64_t whole = sides[comparison->by_share ? side : BEFORE]->event->measures.weight;
        comparison->percent_per_weight[side] = percent_of(1, whole);
        comparison->sample_weight[side] = sample_weight_of(sides[side]);
    }
    if (comparison->sample_weight[BEFORE] <= 0 && comparison->sample_weight[AFTER] <= 0 &&
        !sides[BEFORE]->tally->heap)
        vector_push(&comparison->remarks,
                    copy_string("Neither file counts samples, so no change is put down to noise."));
}

static double percent_at(const struct comparison *comparison, enum side side, double weight)
{
    return weight * comparison->percent_per_weight[side];
}

struct change change_of(const struct comparison *comparison, const uint64_t weights[SIDE_COUNT])
{
    double percents[SIDE_COUNT];
    double sample_percents = 0;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        percents[side] = percent_at(comparison, side, (double)weights[side]);
        sample_percents += percent_at(comparison, side, comparison->sample_weight[side]);
    }
    /* If nothing has changed, the mean is the truth for both, also for a side that saw none. */
    double variance = (percents[BEFORE] + percents[AFTER]) / 2 * sample_percents;
    return (struct change){percents[AFTER] - percents[BEFORE],
                           comparison->deviations * sqrt(variance)};
}

bool is_beyond_noise(struct change change)
{
    return fabs(change.growth) > change.noise + 1e-9;
}

const char *verdict_of(const struct function_change *function)
{
    if (!is_beyond_noise(function->self))
        return fabs(function->self.growth) > 1e-9 ? "noise" : "same";
    if (function->self.growth > 0)
        return function->amounts.total[BEFORE] ? "grown" : "new";
    return function->amounts.total[AFTER] ? "shrunk" : "gone";
}

bool is_regression(const struct function_change *function, double percent)
{
    return is_beyond_noise(function->self) && function->self.growth > percent + 1e-9;
}

typedef VECTOR(struct amounts) amounts_list;

/* Adds one side's tree to the merged one. `known` has its nodes by parent and caption. */
static void merge_side(struct comparison *comparison, enum side side, const struct call_tree *tree,
                       struct map *known, amounts_list *amounts)
{
    AUTO_FREE uint32_t *merged = allocate(tree->nodes.count, sizeof *merged);
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        struct call_node fresh = {.caption = comparison->matching.caption_of[side][node->caption],
                                  .parent = merged[node->parent],
                                  .depth = node->depth};
        union map_value *id = map_insert(known, key_of_pair(fresh.parent, fresh.caption));
        if (i && !id->number) {
            id->number = amounts->count;
            vector_push(&comparison->tree.nodes, fresh);
            vector_push(amounts, (struct amounts){0});
        }
        merged[i] = (uint32_t)id->number;
        amounts->items[merged[i]].self[side] += node->self;
        amounts->items[merged[i]].total[side] += node->total;
        amounts->items[merged[i]].calls[side] += node->calls;
    }
}

static void merge_trees(struct comparison *comparison, const struct call_tree trees[SIDE_COUNT])
{
    struct call_tree *tree = &comparison->tree;
    CLEANUP(map_free) struct map known = {0};
    AUTO_FREE amounts_list amounts = {0};
    vector_for_each (caption, &comparison->matching.captions)
        vector_push(&tree->captions, *caption);
    vector_push(&tree->nodes, (struct call_node){0});
    vector_push(&amounts, (struct amounts){0});
    merge_side(comparison, BEFORE, &trees[BEFORE], &known, &amounts);
    merge_side(comparison, AFTER, &trees[AFTER], &known, &amounts);

    double most = 100 + percent_at(comparison, AFTER, (double)amounts.items[0].total[AFTER]);
    double scale = fmin(WIDTH_PER_PERCENT, WIDEST / most);
    for (size_t i = 0; i < amounts.count; i++) {
        const uint64_t *self = amounts.items[i].self;
        double larger = fmax(percent_at(comparison, BEFORE, (double)self[BEFORE]),
                             percent_at(comparison, AFTER, (double)self[AFTER]));
        tree->nodes.items[i].self = tree->nodes.items[i].total = (uint64_t)ceil(larger * scale);
    }
    AUTO_FREE uint32_t *places = call_tree_arrange(tree);
    comparison->nodes = allocate(amounts.count, sizeof *comparison->nodes);
    for (size_t i = 0; i < amounts.count; i++)
        comparison->nodes[places[i]] = amounts.items[i];
}

/* By caption. */
static struct amounts *sum_functions(const struct comparison *comparison)
{
    const struct call_tree *tree = &comparison->tree;
    struct amounts *amounts = allocate(tree->captions.count, sizeof *amounts);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        AUTO_FREE struct folded_cost *sums = allocate(tree->captions.count, sizeof *sums);
        for (uint32_t id = 0; id < tree->nodes.count; id++) {
            const struct amounts *own = &comparison->nodes[id];
            struct cost cost = {own->self[side], own->total[side], .calls = own->calls[side]};
            fold_node(&sums[tree->nodes.items[id].caption], id, tree->nodes.items[id].end, &cost);
        }
        for (size_t i = 0; i < tree->captions.count; i++) {
            amounts[i].self[side] = sums[i].cost.self;
            amounts[i].total[side] = sums[i].cost.total;
            amounts[i].calls[side] = sums[i].cost.calls;
        }
    }
    return amounts;
}

static int compare_sizes(double a, double b)
{
    return (fabs(a) > fabs(b)) - (fabs(a) < fabs(b));
}

static int compare_changes(const void *left, const void *right)
{
    const struct function_change *a = left;
    const struct function_change *b = right;
    int order = is_beyond_noise(b->self) - is_beyond_noise(a->self);
    order = order ? order : compare_sizes(b->self.growth, a->self.growth);
    order = order ? order : compare_sizes(b->total.growth, a->total.growth);
    return order ? order : (a->caption > b->caption) - (a->caption < b->caption);
}

static void compare_functions(struct comparison *comparison)
{
    AUTO_FREE struct amounts *sums = sum_functions(comparison);
    size_t with_self = 0;
    for (size_t i = 0; i < comparison->tree.captions.count; i++) {
        bool has_self = sums[i].self[BEFORE] || sums[i].self[AFTER];
        with_self += has_self;
        if (has_self || comparison->tree.captions.items[i].function)
            vector_push(
                &comparison->functions,
                (struct function_change){.caption = &comparison->tree.captions.items[i],
                                         .function = comparison->matching.functions.items[i],
                                         .amounts = sums[i]});
    }
    comparison->deviations = deviations_for(with_self);
    vector_for_each (function, &comparison->functions) {
        function->self = change_of(comparison, function->amounts.self);
        function->total = change_of(comparison, function->amounts.total);
    }
    vector_sort(&comparison->functions, compare_changes);
}

/* A machine that is slower or busier makes everything grow alike, and so does a longer run. */
static void remark_on_even_change(struct comparison *comparison)
{
    const uint64_t *wholes = comparison->nodes[0].total;
    if (comparison->by_share || !wholes[AFTER] || !is_beyond_noise(change_of(comparison, wholes)))
        return;
    struct comparison shares = *comparison;
    shares.percent_per_weight[AFTER] = percent_of(1, wholes[AFTER]);
    size_t changed = 0;
    vector_for_each (function, &comparison->functions) {
        if (is_beyond_noise(change_of(&shares, function->amounts.self)))
            return;
        changed += is_beyond_noise(function->self);
    }
    if (changed > 1)
        vector_push(&comparison->remarks,
                    copy_string("Everything has changed in proportion, as it does with a longer "
                                "run or another machine. --shares leaves that out."));
}

struct comparison comparison_build(const char *const names[SIDE_COUNT],
                                   const struct totals *const sides[SIDE_COUNT], bool by_share)
{
    struct comparison comparison = {
        .names = {names[BEFORE], names[AFTER]},
        .sides = {sides[BEFORE], sides[AFTER]},
        .by_share = by_share,
        .has_calls = sides[BEFORE]->event->measures.calls && sides[AFTER]->event->measures.calls,
    };
    const struct profile *profiles[] = {sides[BEFORE]->profile, sides[AFTER]->profile};
    struct call_tree trees[] = {call_tree_build(sides[BEFORE]), call_tree_build(sides[AFTER])};
    choose_scale(&comparison);
    comparison.matching = matching_build(profiles, trees);
    merge_trees(&comparison, trees);
    call_tree_free(&trees[BEFORE]);
    call_tree_free(&trees[AFTER]);
    compare_functions(&comparison);
    remark_on_even_change(&comparison);
    AUTO_FREE char *filters = filters_describe(sides[BEFORE]->filters);
    if (*filters)
        vector_push(&comparison.remarks, format_string("Filtered by %s.", filters));
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    remark_list_free(&comparison->remarks);
    matching_free(&comparison->matching);
    call_tree_free(&comparison->tree);
    free(comparison->nodes);
    vector_free(&comparison->functions);
}

void describe_compared(struct buffer *text, const struct comparison *comparison, enum side side,
                       uint64_t weight)
{
    const struct totals *const *sides = comparison->sides;
    if (comparison->by_share)
        buffer_printf(text, "%.2f%%", percent_at(comparison, side, (double)weight));
    else
        describe_weight(text, sides[totals_are_time(sides[AFTER]) ? AFTER : BEFORE], weight);
}

void describe_side(struct buffer *text, const struct comparison *comparison, enum side side)
{
    buffer_printf(text, "%s: ", comparison->names[side]);
    describe_amount(text, comparison->sides[side]);
    buffer_add_string(text, ", ");
    describe_trust(text, comparison->sides[side]);
}
