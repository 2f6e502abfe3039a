/*
 * How far two amounts can differ by chance.
 *
 * Samples are taken as independent, so an amount W that is made of samples of weight q has the
 * variance W * q. That covers the luck of sampling. What the machine and the program add to it
 * shows only in the spread between several runs.
 */
#pragma once

#include "analysis/comparison/run.h"

/* The weight of a typical sample. It is 0 for amounts that were measured and not sampled. */
double sample_weight_of(const struct totals *totals);

/* The sampling period that the weights of text without sample counts reveal, or 0. */
uint64_t hidden_period_of(const struct totals *totals);

/* The standard deviations within which all of `count` unchanged amounts stay, 99 times in 100. */
double deviations_for(size_t count);

/* Of one amount over the runs of a side. A run without it adds nothing. */
struct moments {
    double sum, squares;
};

static inline void moments_add(struct moments *moments, double value)
{
    moments->sum += value;
    moments->squares += value * value;
}

/* The variance of the difference between the sides' means. It is 0 with one run on each. */
double variance_between_runs(const struct moments sides[SIDE_COUNT],
                             const size_t run_counts[SIDE_COUNT]);

/*
 * The standard deviations that an unchanged amount exceeds with this chance, when they have been
 * estimated from so few runs (Student's t).
 */
double run_deviations_for(const size_t run_counts[SIDE_COUNT], double chance);

/*
 * How far the fastest of the `own` runs of one side lies above that of the `other` side's runs,
 * with this chance, if nothing has changed. A machine only ever adds to a run, so each is taken as
 * the true cost and an exponentially distributed rest. `excess` is the sum, over all runs, of what
 * a run has more than the fastest of its side.
 */
double noise_of_fastest(double excess, size_t own, size_t other, double chance);
