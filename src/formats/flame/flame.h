/* Flame graphs, as one file that needs nothing else. */
#pragma once

#include "formats/format.h"

void svg_write(const struct totals *totals, struct stream *stream);
