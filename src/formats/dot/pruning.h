/* Chooses the functions and calls of a call graph that tell the most. */
#pragma once

#include "analysis/costs/call_graph.h"

/* Cuts the graph's functions, and connects those that are left. `total` is that of all samples. */
void prune_call_graph(struct call_graph *graph, uint64_t total);
