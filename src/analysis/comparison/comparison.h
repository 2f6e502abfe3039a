/*
 * What changed between two sets of runs, by function and by call path. It borrows the runs.
 *
 * A side costs as much as its fastest run, which the machine has disturbed least. That cost is
 * divided among the functions as the cost of all its runs is.
 */
#pragma once

#include "analysis/comparison/matching.h"
#include "analysis/comparison/noise.h"

struct amount {
    uint64_t weights[SIDE_COUNT];    /* of all the runs of a side, in that side's unit */
    struct moments runs[SIDE_COUNT]; /* of each run's share of its side's cost, in percent */
};

struct amounts {
    struct amount self, total;
    uint64_t calls[SIDE_COUNT];
};

/* Percent of BEFORE's total. */
struct change {
    double growth;
    double noise; /* what chance alone could have caused, in either direction */
};

struct function_change {
    const struct caption *caption; /* of a process, for the time that it has outside any frame */
    struct matched_function function;
    struct amounts amounts;
    struct change self, total;
    double explained; /* the growth that is due to it, if it is a lead (leads.h); else 0 */
};

struct comparison_options {
    bool by_share;
    double per[SIDE_COUNT]; /* the items of work in a run; 0 unless costs are for each item */
    double limit;           /* of the gate in percent, or negative */
};

struct comparison {
    const run_list *runs;
    struct comparison_options options;
    char *names[SIDE_COUNT];
    const struct totals *sides[SIDE_COUNT]; /* of the first run */
    size_t run_counts[SIDE_COUNT];
    struct measures sums[SIDE_COUNT];
    uint64_t fastest[SIDE_COUNT];
    bool by_share; /* each run counts as 100%, since the units differ or the user asks for it */
    bool has_calls;
    double percent_per_weight[SIDE_COUNT], sample_weight[SIDE_COUNT];
    /* The noise is so many standard deviations of sampling, and of the spread between runs. */
    double deviations, run_deviations;
    double relative_noise; /* of the whole, from the spread between runs; all its parts share it */
    struct change overall;
    remark_list remarks;

    struct matching matching;
    /* All call trees in one, whose `self` is in proportion to the larger of the two sides. */
    struct call_tree tree;
    struct amounts *nodes;
    /* The leads, then those whose self time has really changed, then the rest; each by size. */
    VECTOR(struct function_change) functions;
};

/* Each side must have a run, and its totals must be above 0, in one unit, and add up in 64 bits. */
struct comparison comparison_build(const run_list *runs, struct comparison_options options);
void comparison_free(struct comparison *comparison);

/* Whether their weights can be compared as they are. */
bool have_one_unit(const struct totals *a, const struct totals *b);

static inline const struct run *first_run_of(const struct comparison *comparison, enum side side)
{
    return &comparison->runs->items[side == AFTER ? comparison->run_counts[BEFORE] : 0];
}

static inline double percent_at(const struct comparison *comparison, enum side side,
                                uint64_t weight)
{
    return (double)weight * comparison->percent_per_weight[side];
}

/* The part of a side's cost that stands for this weight in all its runs. */
uint64_t weight_in_run(const struct comparison *comparison, enum side side, uint64_t weight);
/* For counts that are no weights. */
uint64_t mean_of(const struct comparison *comparison, enum side side, uint64_t count);

struct change change_of(const struct comparison *comparison, const struct amount *amount);
bool is_beyond_noise(struct change change);
/* "new", "gone", "grown", "shrunk", "noise" or "same". `total` tells what a side does not have. */
const char *verdict_of(struct change change, const struct amount *total);

/* "1.25 s" for a run or an item, or "41.0%" if shares are compared. Plain text. */
void describe_compared(struct buffer *text, const struct comparison *comparison, enum side side,
                       uint64_t weight);
/* "old.data: 2,997 samples, 3.00 s of cpu-clock, 100% of stacks complete, 0 samples lost" */
void describe_side(struct buffer *text, const struct comparison *comparison, enum side side);
