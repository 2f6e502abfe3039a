/* What a comparison says in words: its remarks, its amounts and its sides. */
#include "analysis/comparison/steps.h"

#include "analysis/estimate/arc_graph.h"
#include "base/text.h"

#include <math.h>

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

void comparison_add_remarks(struct comparison *comparison)
{
    remark_on_even_change(comparison);
    remark_on_spread(comparison);
    AUTO_FREE char *filters = filters_describe(comparison->sides[BEFORE]->filters);
    if (*filters)
        vector_push(&comparison->remarks, format_string("Filtered by %s.", filters));
}

void describe_compared(struct buffer *text, const struct comparison *comparison, enum side side,
                       uint64_t weight)
{
    const struct totals *const *sides = comparison->sides;
    const struct totals *unit = sides[totals_are_time(sides[AFTER]) ? AFTER : BEFORE];
    double each = (double)weight / comparison_items_of(comparison, side);
    if (comparison->by_share)
        buffer_printf(text, "%.2f%%", percent_at(comparison, side, weight));
    else if (!comparison->options.per[side])
        describe_weight(text, unit, weight_in_run(comparison, side, weight));
    else if (each >= 100)
        describe_weight(text, unit, (uint64_t)round(fmin(each, LARGEST_AMOUNT)));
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
