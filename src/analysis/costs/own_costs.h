/*
 * Charges each sample to the innermost line of the program's own code on its stack. So a line's
 * own cost includes the libraries that it calls, but not the author's functions that those call,
 * nor a garbage collection that it happens to set off.
 */
#pragma once

#include "analysis/authorship.h"
#include "analysis/costs/cost_tree.h"

struct own_line {
    struct location place; /* its line is 0 if that is not known */
    uint64_t own;
    struct folded_cost sum;
    function_id callee; /* the library's function through which most of `own` goes, or 0 */
    uint64_t callee_weight;
};

struct own_function {
    function_id function;
    uint64_t own;
    struct folded_cost sum;
    struct location caller; /* the line of another own function from which most of it comes */
    uint64_t caller_weight;
    VECTOR(struct own_line) lines; /* by `own`, largest first */
};

struct own_costs {
    VECTOR(struct own_function) functions; /* likewise; only those with an own cost */
    char *package;                         /* as in struct authorship */
};

/* Borrows the strings of the profile. */
struct own_costs own_costs_of(const struct cost_tree *tree);
void own_costs_free(struct own_costs *costs);
