/* What the event `tasks` has to say to one who reads the event `wall`. */
#pragma once

#include "analysis/totals.h"

/* Adds where tasks have awaited most, and who has kept the event loop from the others. */
void add_task_remarks(remark_list *remarks, const struct totals *totals);
