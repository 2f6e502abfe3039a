#include "analysis/comparison/comparison.h"

#include "analysis/comparison/leads.h"
#include "analysis/costs/fold.h"
#include "analysis/estimate/arc_graph.h"
#include "base/map.h"
#include "base/text.h"
#include "profile/heap.h"

#include <math.h>
#include <string.h>

/* The width in the merged tree of one percent. */
#define WIDTH_PER_PERCENT 1e7
/* Keeps widths within 64 bits, however much larger AFTER is. */
#define WIDEST 1e18
/* How often the spread between runs may pass for growth of the whole, or a change of a part. */
#define WHOLE_FALSE_ALARMS 0.05
#define PART_FALSE_ALARMS 0.01

/* Folded text has no unit. Beside a profile of time, one with a period is taken as time too. */
bool have_one_unit(const struct totals *a, const struct totals *b)
{
    bool same_name = strcmp(a->type.name, b->type.name) == 0;
    bool a_is_text = (a->type.attributes & TYPE_UNNAMED) && hidden_period_of(a);
    bool b_is_text = (b->type.attributes & TYPE_UNNAMED) && hidden_period_of(b);
    if (a_is_text || b_is_text)
        return (a_is_text || totals_are_time(a)) && (b_is_text || totals_are_time(b));
    return strcmp(a->type.unit, b->type.unit) == 0 && (same_name || totals_are_time(a));
}

static void add_up_sides(struct comparison *comparison)
{
    vector_for_each (run, comparison->runs) {
        const struct measures *measures = &run->totals->event->measures;
        uint64_t *fastest = &comparison->fastest[run->side];
        *fastest = min_u64(*fastest ?: UINT64_MAX, measures->weight);
        comparison->run_counts[run->side]++;
        measures_add(&comparison->sums[run->side], *measures);
        comparison->sample_weight[run->side] +=
            sample_weight_of(run->totals) * (double)measures->weight;
    }
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        const char *name = first_run_of(comparison, side)->name;
        size_t others = comparison->run_counts[side] - 1;
        comparison->names[side] =
            others ? format_string("%s and %zu more", name, others) : copy_string(name);
        comparison->sample_weight[side] /= (double)comparison->sums[side].weight;
    }
    comparison->sides[BEFORE] = first_run_of(comparison, BEFORE)->totals;
    comparison->sides[AFTER] = first_run_of(comparison, AFTER)->totals;
    comparison->has_calls = comparison->sums[BEFORE].calls && comparison->sums[AFTER].calls;
}

/* How many times the fastest run goes into all. */
static double runs_of(const struct comparison *comparison, enum side side)
{
    return (double)comparison->sums[side].weight / (double)comparison->fastest[side];
}

static double items_of(const struct comparison *comparison, enum side side)
{
    return runs_of(comparison, side) * (comparison->options.per[side] ?: 1);
}

static bool has_several_runs(const struct comparison *comparison)
{
    return comparison->runs->count > SIDE_COUNT;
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
        enum side base = comparison->by_share ? side : BEFORE;
        comparison->percent_per_weight[side] = percent_of(1, comparison->sums[base].weight) *
                                               items_of(comparison, base) /
                                               items_of(comparison, side);
    }
    if (has_several_runs(comparison))
        return;
    if (comparison->sample_weight[BEFORE] <= 0 && comparison->sample_weight[AFTER] <= 0 &&
        !sides[BEFORE]->tally->heap)
        vector_push(&comparison->remarks,
                    copy_string("Neither file counts samples, so no change is put down to noise."));
    if (comparison->options.limit >= 0 && !comparison->by_share)
        vector_push(&comparison->remarks,
                    copy_string("One run on each side cannot show how much runs vary. For a gate "
                                "that knows it, give three: diff A1 A2 A3 --vs B1 B2 B3."));
}

uint64_t weight_in_run(const struct comparison *comparison, enum side side, uint64_t weight)
{
    if (comparison->run_counts[side] == 1)
        return weight;
    return (uint64_t)round((double)weight / runs_of(comparison, side));
}

uint64_t mean_of(const struct comparison *comparison, enum side side, uint64_t count)
{
    uint64_t runs = comparison->run_counts[side];
    return count / runs + (count % runs * 2 >= runs);
}

static double mean_percent(const struct comparison *comparison, const struct amount *amount)
{
    return (percent_at(comparison, BEFORE, amount->weights[BEFORE]) +
            percent_at(comparison, AFTER, amount->weights[AFTER])) /
           2;
}

/* What one more sample on each side weighs. */
static double percent_of_samples(const struct comparison *comparison)
{
    return comparison->percent_per_weight[BEFORE] * comparison->sample_weight[BEFORE] +
           comparison->percent_per_weight[AFTER] * comparison->sample_weight[AFTER];
}

static struct change change_of_part(const struct comparison *comparison,
                                    const struct amount *amount)
{
    /* If nothing has changed, the mean is the truth for both, also for a side that saw none. */
    double mean = mean_percent(comparison, amount);
    double sampling = mean * percent_of_samples(comparison);
    double between = variance_between_runs(amount->runs, comparison->run_counts);
    double of_share = hypot(comparison->deviations * sqrt(sampling),
                            comparison->run_deviations * sqrt(fmax(between - sampling, 0)));
    return (struct change){percent_at(comparison, AFTER, amount->weights[AFTER]) -
                               percent_at(comparison, BEFORE, amount->weights[BEFORE]),
                           hypot(of_share, comparison->relative_noise * mean)};
}

struct change change_of(const struct comparison *comparison, const struct amount *amount)
{
    return amount == &comparison->nodes[0].total ? comparison->overall
                                                 : change_of_part(comparison, amount);
}

/* A timer's total is not left to chance as its parts are, but what a filter picks from it is. */
static bool is_whole_sampled(const struct totals *totals)
{
    const struct filters *filters = totals->filters;
    return filters->focus.count || filters->where.count || filters->where_code.count ||
           totals->type.attributes & TYPE_OF_MEMORY;
}

static void compare_wholes(struct comparison *comparison)
{
    const struct amount *whole = &comparison->nodes[0].total;
    const size_t *counts = comparison->run_counts;
    struct change *overall = &comparison->overall;
    comparison->deviations = deviations_for(1);
    *overall = change_of_part(comparison, whole);
    if (!has_several_runs(comparison))
        return;
    comparison->run_deviations = run_deviations_for(counts, PART_FALSE_ALARMS);
    double excess = 0;
    double one_sample = 0;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        double runs = runs_of(comparison, side);
        excess +=
            (runs - (double)counts[side]) * percent_at(comparison, side, whole->weights[side]);
        one_sample += comparison->percent_per_weight[side] * comparison->sample_weight[side] * runs;
    }
    enum side slower = overall->growth > 0 ? AFTER : BEFORE;
    double spread = noise_of_fastest(comparison->by_share ? 0 : excess, counts[slower],
                                     counts[!slower], WHOLE_FALSE_ALARMS);
    comparison->relative_noise = spread / mean_percent(comparison, whole);
    overall->noise =
        fmax(spread, is_whole_sampled(comparison->sides[BEFORE]) ? overall->noise : one_sample);
}

bool is_beyond_noise(struct change change)
{
    return fabs(change.growth) > change.noise + 1e-9;
}

const char *verdict_of(struct change change, const struct amount *total)
{
    if (!is_beyond_noise(change))
        return fabs(change.growth) > 1e-9 ? "noise" : "same";
    if (change.growth > 0)
        return total->weights[BEFORE] ? "grown" : "new";
    return total->weights[AFTER] ? "shrunk" : "gone";
}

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

typedef VECTOR(struct amounts) amounts_list;

/* Adds one run's tree to the merged one. `known` has its nodes by parent and caption. */
static void merge_run(struct comparison *comparison, size_t run, const struct call_tree *tree,
                      struct map *known, amounts_list *amounts)
{
    AUTO_FREE uint32_t *merged = allocate(tree->nodes.count, sizeof *merged);
    CLEANUP(fold_free) struct fold costs = {0};
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        struct call_node fresh = {.caption = comparison->matching.caption_of[run][node->caption],
                                  .parent = merged[node->parent],
                                  .depth = node->depth};
        union map_value *id = map_insert(known, key_of_pair(fresh.parent, fresh.caption));
        if (i && !id->number) {
            id->number = amounts->count;
            vector_push(&comparison->tree.nodes, fresh);
            vector_push(amounts, (struct amounts){0});
        }
        merged[i] = (uint32_t)id->number;
        struct cost cost = cost_of_node(node);
        cost_add(&fold_at(&costs, merged[i])->cost, &cost);
    }
    vector_for_each (row, &costs.rows)
        add_run(comparison, &comparison->runs->items[run], &amounts->items[row->key],
                &row->sum.cost);
}

static void merge_trees(struct comparison *comparison, const struct call_tree *trees)
{
    struct call_tree *tree = &comparison->tree;
    CLEANUP(map_free) struct map known = {0};
    AUTO_FREE amounts_list amounts = {0};
    vector_for_each (caption, &comparison->matching.captions)
        vector_push(&tree->captions, *caption);
    vector_push(&tree->nodes, (struct call_node){0});
    vector_push(&amounts, (struct amounts){0});
    for (size_t run = 0; run < comparison->runs->count; run++)
        merge_run(comparison, run, &trees[run], &known, &amounts);

    double most = 100 + percent_at(comparison, AFTER, comparison->sums[AFTER].weight);
    double scale = fmin(WIDTH_PER_PERCENT, WIDEST / most);
    for (size_t i = 0; i < amounts.count; i++) {
        const uint64_t *self = amounts.items[i].self.weights;
        double larger = fmax(percent_at(comparison, BEFORE, self[BEFORE]),
                             percent_at(comparison, AFTER, self[AFTER]));
        tree->nodes.items[i].self = tree->nodes.items[i].total = (uint64_t)ceil(larger * scale);
    }
    AUTO_FREE uint32_t *places = call_tree_arrange(tree);
    comparison->nodes = allocate(amounts.count, sizeof *comparison->nodes);
    for (size_t i = 0; i < amounts.count; i++)
        comparison->nodes[places[i]] = amounts.items[i];
}

/* By caption. */
static struct amounts *sum_functions(const struct comparison *comparison,
                                     const struct call_tree *trees)
{
    struct amounts *amounts = allocate(comparison->tree.captions.count, sizeof *amounts);
    for (size_t run = 0; run < comparison->runs->count; run++) {
        CLEANUP(fold_free) struct fold sums = {0};
        for (uint32_t id = 0; id < trees[run].nodes.count; id++) {
            const struct call_node *node = &trees[run].nodes.items[id];
            struct cost cost = cost_of_node(node);
            fold_node(fold_at(&sums, comparison->matching.caption_of[run][node->caption]), id,
                      node->end, &cost);
        }
        vector_for_each (row, &sums.rows)
            add_run(comparison, &comparison->runs->items[run], &amounts[row->key], &row->sum.cost);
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
    int order = compare_sizes(b->explained, a->explained);
    order = order ? order : is_beyond_noise(b->self) - is_beyond_noise(a->self);
    order = order ? order : compare_sizes(b->self.growth, a->self.growth);
    order = order ? order : compare_sizes(b->total.growth, a->total.growth);
    return order ? order : (a->caption > b->caption) - (a->caption < b->caption);
}

static void compare_functions(struct comparison *comparison, const struct call_tree *trees)
{
    AUTO_FREE struct amounts *sums = sum_functions(comparison, trees);
    size_t with_self = 0;
    for (size_t i = 0; i < comparison->tree.captions.count; i++) {
        bool has_self = sums[i].self.weights[BEFORE] || sums[i].self.weights[AFTER];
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
        function->self = change_of(comparison, &function->amounts.self);
        function->total = change_of(comparison, &function->amounts.total);
    }
    find_leads(comparison, trees);
    vector_sort(&comparison->functions, compare_changes);
}

/* A machine that is slower or busier makes everything grow alike, and so does a longer run. */
static void remark_on_even_change(struct comparison *comparison)
{
    if (comparison->by_share || !is_beyond_noise(comparison->overall))
        return;
    struct comparison shares = *comparison;
    shares.percent_per_weight[AFTER] = percent_of(1, comparison->sums[AFTER].weight);
    size_t changed = 0;
    vector_for_each (function, &comparison->functions) {
        if (is_beyond_noise(change_of(&shares, &function->amounts.self)) ||
            is_beyond_noise(change_of(&shares, &function->amounts.total)))
            return;
        changed += is_beyond_noise(function->self);
    }
    if (changed != 1)
        vector_push(&comparison->remarks,
                    copy_string("Everything has changed in proportion. If that is due to more work "
                                "or another machine, --per or --shares leaves it out."));
}

/* A gate that passes must not hide that it could not tell. */
static void remark_on_spread(struct comparison *comparison)
{
    double limit = comparison->options.limit;
    if (limit >= 0 && comparison->overall.growth > limit && !is_beyond_noise(comparison->overall))
        vector_push(&comparison->remarks,
                    copy_string("The whole has grown by more than the limit, but not by more than "
                                "its noise. More runs, or longer ones, would decide it."));
}

struct comparison comparison_build(const run_list *runs, struct comparison_options options)
{
    struct comparison comparison = {.runs = runs, .options = options, .by_share = options.by_share};
    AUTO_FREE struct call_tree *trees = allocate(runs->count, sizeof *trees);
    for (size_t run = 0; run < runs->count; run++)
        trees[run] = call_tree_build(runs->items[run].totals);
    add_up_sides(&comparison);
    choose_scale(&comparison);
    comparison.matching = matching_build(runs, trees);
    merge_trees(&comparison, trees);
    compare_wholes(&comparison);
    compare_functions(&comparison, trees);
    for (size_t run = 0; run < runs->count; run++)
        call_tree_free(&trees[run]);
    remark_on_even_change(&comparison);
    remark_on_spread(&comparison);
    AUTO_FREE char *filters = filters_describe(comparison.sides[BEFORE]->filters);
    if (*filters)
        vector_push(&comparison.remarks, format_string("Filtered by %s.", filters));
    return comparison;
}

void comparison_free(struct comparison *comparison)
{
    free(comparison->names[BEFORE]);
    free(comparison->names[AFTER]);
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
    const struct totals *unit = sides[totals_are_time(sides[AFTER]) ? AFTER : BEFORE];
    double each = (double)weight / items_of(comparison, side);
    if (comparison->by_share)
        buffer_printf(text, "%.2f%%", percent_at(comparison, side, weight));
    else if (!comparison->options.per[side])
        describe_weight(text, unit, weight_in_run(comparison, side, weight));
    else if (each >= 100)
        describe_weight(text, unit, (uint64_t)round(fmin(each, WIDEST)));
    else
        buffer_printf(text, "%.3g%s", each,
                      totals_are_time(unit)    ? " ns"
                      : totals_are_sizes(unit) ? " B"
                                               : "");
}

/* "1.20 s to 1.31 s of cpu-clock" */
static void describe_range(struct buffer *text, const struct comparison *comparison, enum side side)
{
    uint64_t most = 0;
    const struct totals *weakest = comparison->sides[side];
    vector_for_each (run, comparison->runs) {
        if (run->side != side)
            continue;
        most = max_u64(most, run->totals->event->measures.weight);
        weakest = run->totals->complete < weakest->complete ? run->totals : weakest;
    }
    describe_weight(text, weakest, comparison->fastest[side]);
    buffer_add_string(text, " to ");
    describe_weight(text, weakest, most);
    bool is_count = strcmp(weakest->type.unit, UNIT_COUNT) == 0;
    buffer_printf(text, " %s%s in a run; ", is_count ? "" : "of ", weakest->type.name);
    if (!profile_property(weakest->profile, PROPERTY_ESTIMATED_STACKS))
        buffer_add_string(text, "the worst has ");
    describe_trust(text, weakest);
}

void describe_side(struct buffer *text, const struct comparison *comparison, enum side side)
{
    buffer_printf(text, "%s: ", comparison->names[side]);
    if (comparison->run_counts[side] > 1) {
        describe_range(text, comparison, side);
        return;
    }
    describe_amount(text, comparison->sides[side]);
    buffer_add_string(text, ", ");
    describe_trust(text, comparison->sides[side]);
}
