/*
 * The frame of one function at each of its instructions, found by following all ways from its
 * start.
 *
 * Nothing says whether a call returns, and constants or another function may follow it. So the
 * code after a call is taken in on trial, and dropped again if it contradicts the frame.
 */
#pragma once

#include "unwind/arm/path.h"

struct function_map;

/*
 * Explores the code of `place` from `start` up to `end`. With `is_exact` those are the function's
 * own bounds. Otherwise the start is a guess, and the end only a limit.
 */
struct function_map *function_map_new(const struct code_place *place, uint64_t start, uint64_t end,
                                      bool is_exact);
void function_map_free(struct function_map *map);

/* Whether some return undoes exactly what the prologue did, which a false start would not give. */
bool function_map_is_proven(const struct function_map *map);

/* What may be taken for granted of a place that the ways from the start do not lead to. */
enum adoption {
    ADOPT_NOTHING,
    ADOPT_CASES,    /* it is in the body, if the function has a jump through a register there */
    ADOPT_ANYTHING, /* it is in the body, which an exception can also lead to */
};

enum coverage {
    OUTSIDE,
    NOT_REACHED, /* but among the function's code */
    REACHED_WITHOUT_RULES,
    REACHED,
};

/* Gives `function_start` for any place that is not outside. */
enum coverage function_map_rules(struct function_map *map, const struct code_place *place,
                                 enum adoption adoption, struct rule_set *rules);
