/*
 * How far two sampled amounts can differ by chance.
 *
 * Samples are taken as independent, so an amount W that is made of samples of weight q has the
 * variance W * q. That covers the luck of sampling, not a machine that is slower on one day.
 */
#pragma once

#include "analysis/totals.h"

/* The weight of a typical sample. It is 0 for amounts that were measured and not sampled. */
double sample_weight_of(const struct totals *totals);

/* The sampling period that the weights of text without sample counts reveal, or 0. */
uint64_t hidden_period_of(const struct totals *totals);

/* The standard deviations within which all of `count` unchanged amounts stay, 99 times in 100. */
double deviations_for(size_t count);
