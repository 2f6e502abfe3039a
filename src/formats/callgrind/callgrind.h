/* The callgrind format, for KCachegrind and callgrind_annotate. See docs/kcachegrind.md. */
#pragma once

#include "formats/format.h"

void callgrind_write(const struct totals *totals, struct stream *stream);
