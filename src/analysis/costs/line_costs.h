/* The cost of each source line of a function or a file. It borrows the strings of the profile. */
#pragma once

#include "analysis/costs/cost_tree.h"

struct line_cost {
    const char *file;
    uint32_t line; /* 0 for code without line information */
    struct folded_cost sum;
    function_id callee; /* the one that takes most of the line's time, or 0 */
    uint64_t callee_weight;
    bool callee_is_inlined;
    uint32_t callee_count;
};

struct line_costs {
    function_id function; /* 0 for a file */
    struct folded_cost sum;
    VECTOR(struct line_cost) lines; /* those of the function's own file first; by file and line */
    VECTOR(function_id) inlined;    /* what is inlined into it, at any depth */
};

/* What the line costs of a function or a file add up to. */
struct line_total {
    function_id function; /* 0 for a file */
    const char *path;     /* NULL for a function */
    struct folded_cost sum;
    bool is_present, has_lines;
};

typedef VECTOR(struct line_total) line_total_list;

/*
 * Completes the totals of either functions or files, of which only that is given. It takes one pass
 * for all, where their line costs take one each.
 */
void line_totals_find(const struct cost_tree *tree, line_total_list *totals, function_id host);

/* With a `host`, only the copies of the function that are inlined into that one count. */
struct line_costs line_costs_of(const struct cost_tree *tree, function_id function,
                                function_id host);
/* Of all functions with lines in a file, whose path the profile has interned. */
struct line_costs line_costs_of_file(const struct cost_tree *tree, const char *path);
void line_costs_free(struct line_costs *costs);

/* Give each callee once. True if it is the costliest so far. */
bool line_cost_add_callee(struct line_cost *cost, function_id callee, uint64_t weight);

/* The line with the largest total, preferring one that has a number. NULL if there is none. */
const struct line_cost *line_costs_hottest(const struct line_costs *costs);
/* "mix (inlined)", "parse and 2 more", or nothing if they hardly matter. Not yet escaped. */
void describe_callees(struct buffer *text, const struct profile *profile,
                      const struct line_cost *cost);
