/* The call graph for Graphviz, pruned to what fits a picture. */
#pragma once

#include "formats/format.h"

void dot_write(const struct totals *totals, struct stream *stream);
