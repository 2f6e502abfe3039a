/* What the weights of each side mean in percent, and how much of a change may be noise. */
#include "analysis/comparison/steps.h"

#include "base/text.h"
#include "profile/heap.h"

#include <math.h>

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

double comparison_items_of(const struct comparison *comparison, enum side side)
{
    return runs_of(comparison, side) * (comparison->options.per[side] ?: 1);
}

static bool has_several_runs(const struct comparison *comparison)
{
    return comparison->runs->count > SIDE_COUNT;
}

void comparison_choose_scale(struct comparison *comparison)
{
    add_up_sides(comparison);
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
                                               comparison_items_of(comparison, base) /
                                               comparison_items_of(comparison, side);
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

void comparison_compare_wholes(struct comparison *comparison)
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
