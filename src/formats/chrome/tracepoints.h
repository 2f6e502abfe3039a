/* Tracepoints as marks with their fields, and from sched_switch a row for each CPU. */
#pragma once

#include "base/map.h"
#include "formats/chrome/flame_chart.h"

/* Above the kernel's highest pid, for rows that are not a thread's own. */
#define FIRST_SPARE_ID (1 << 22)

/* What runs on each CPU. A zeroed set is empty. */
struct cpu_rows {
    struct map turns; /* by CPU */
};

void cpu_rows_free(struct cpu_rows *rows);

void add_tracepoint_mark(struct canvas *canvas, struct row row, const struct event *event);
/* Does nothing for a sample that is not a sched_switch. */
void cpu_rows_follow(struct cpu_rows *rows, struct canvas *canvas, const struct event *event);
