/* What changed between two profiles, by function and by call path. It borrows their totals. */
#pragma once

#include "analysis/comparison/matching.h"

/* Weights, each in its own side's unit. */
struct amounts {
    uint64_t self[SIDE_COUNT], total[SIDE_COUNT], calls[SIDE_COUNT];
};

/* Percent of BEFORE's total. */
struct change {
    double growth;
    double noise; /* what sampling alone could have caused, in either direction */
};

struct function_change {
    const struct caption *caption; /* of a process, for the time that it has outside any frame */
    struct matched_function function;
    struct amounts amounts;
    struct change self, total;
};

struct comparison {
    const char *names[SIDE_COUNT]; /* of the files */
    const struct totals *sides[SIDE_COUNT];
    bool by_share; /* each side counts as 100%, since the units differ or the user asks for it */
    bool has_calls;
    double percent_per_weight[SIDE_COUNT], sample_weight[SIDE_COUNT];
    double deviations;
    remark_list remarks;

    struct matching matching;
    /* Both call trees in one, whose `self` is in proportion to the larger of the two. */
    struct call_tree tree;
    struct amounts *nodes;
    VECTOR(struct function_change) functions; /* real changes first, and of those the largest */
};

/* BEFORE's total must not be 0. */
struct comparison comparison_build(const char *const names[SIDE_COUNT],
                                   const struct totals *const sides[SIDE_COUNT], bool by_share);
void comparison_free(struct comparison *comparison);

struct change change_of(const struct comparison *comparison, const uint64_t weights[SIDE_COUNT]);
bool is_beyond_noise(struct change change);
/* "new", "gone", "grown", "shrunk", "noise" or "same" */
const char *verdict_of(const struct function_change *function);
/* Whether its self time has grown beyond noise, and by more than `percent` of BEFORE's total. */
bool is_regression(const struct function_change *function, double percent);

/* "1.25 s", or "41.0%" if shares are compared. Plain text. */
void describe_compared(struct buffer *text, const struct comparison *comparison, enum side side,
                       uint64_t weight);
/* "old.data: 2,997 samples, 3.00 s of cpu-clock, 100% of stacks complete, 0 samples lost" */
void describe_side(struct buffer *text, const struct comparison *comparison, enum side side);
