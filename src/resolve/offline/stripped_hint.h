/* Says how to get names for the binary that has the most time in code without any. */
#pragma once

#include "analysis/totals.h"

/* The remarks of totals_remarks(), and that hint if it is worth giving. */
remark_list remarks_with_hint(const struct totals *totals);
