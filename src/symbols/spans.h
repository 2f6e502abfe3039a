/* Finds which of many address ranges, which may nest or overlap, holds an address. */
#pragma once

#include "base/vector.h"

struct span {
    uint64_t start, end;
    int32_t rank; /* where spans overlap, the highest wins */
    uint32_t row; /* in a table of the caller */
};

/* Add spans, flatten them once, then find. A zeroed set is empty. */
struct spans {
    VECTOR(struct span) list;
};

void spans_free(struct spans *spans);

/* Ignores an empty or reversed span. */
void spans_add(struct spans *spans, struct span span);
/* Cuts the spans into sorted pieces that do not overlap. */
void spans_flatten(struct spans *spans);
/* NULL if no span holds the address. */
const struct span *spans_find(const struct spans *spans, uint64_t address);
