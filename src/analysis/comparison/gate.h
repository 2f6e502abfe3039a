/* The gate of --fail-above: what has grown beyond its noise, and by more than the limit. */
#pragma once

#include "analysis/comparison/comparison.h"

/*
 * A sentence in plain text for each function whose self time has, or whose total has if it leads.
 * The leads come first. If there is none, one for the whole. It is empty if the gate passes.
 */
remark_list gate_failures(const struct comparison *comparison);
