/* Brings the weights of other tools into our units, which are whole numbers. */
#pragma once

#include "profile/profile.h"

struct unit {
    const char *name;
    uint64_t scale; /* how many of it are one of the input's */
};

/* Any spelling of a time or a size. Another name stays, and none is a count. */
struct unit unit_named(const char *spelling);
/* For plain numbers with fractions, of which the largest is known. It may still be a count. */
struct unit unit_for_fractions(double largest);

/*
 * Rounds so that the sum of all weights stays right: `owed` starts at 0, and carries the rest on.
 * False if the weight is negative or too large.
 */
bool round_weight(double *owed, long double weight, uint64_t *rounded);
