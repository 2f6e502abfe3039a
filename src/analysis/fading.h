/*
 * Sums in which recent samples weigh most, for a live view. Their weights are scaled, so only
 * their shares mean anything. The number of stacks is bounded, however long it goes on.
 */
#pragma once

#include "analysis/dataset.h"
#include "base/system.h"

/* The longest half-life with which the weights of a large machine still fit in 64 bits. */
#define HALF_LIFE_MAX (3600 * SECOND)

/* A new dataset: the last one that this gave, if any, `half_lives` later, plus fresh samples. */
struct dataset *fade_and_add(const struct dataset *old, double half_lives,
                             const struct dataset *fresh);
