/* The steps of comparison_build(), in their order. Each fills in more of the comparison. */
#pragma once

#include "analysis/comparison/comparison.h"

/* Keeps weights and widths within 64 bits, however much larger AFTER is. */
#define LARGEST_AMOUNT 1e18

/* Adds up the sides, and decides what a weight of each is in percent. */
void comparison_choose_scale(struct comparison *comparison);
/* Sets `tree` and `nodes` from the tree of each run, once those are matched. */
void comparison_merge_trees(struct comparison *comparison, const struct call_tree *trees);
/* The amounts by caption, which the caller frees. */
struct amounts *comparison_sum_functions(const struct comparison *comparison,
                                         const struct call_tree *trees);
/* Sets `overall`, and the noise that is due to the spread between runs. */
void comparison_compare_wholes(struct comparison *comparison);
void comparison_add_remarks(struct comparison *comparison);

/* How many runs, or items of work, the sum of a side stands for. */
double comparison_items_of(const struct comparison *comparison, enum side side);
