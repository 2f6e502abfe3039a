/* One of the profiles that are compared. Each side has one run or several of the same work. */
#pragma once

#include "analysis/comparison/pairing.h"
#include "analysis/totals.h"

struct run {
    const char *name; /* of its file */
    enum side side;
    const struct totals *totals;
};

/* Those of BEFORE come first. */
typedef VECTOR(struct run) run_list;
