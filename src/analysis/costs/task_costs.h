/* The cost of each process and thread, split between user code, the kernel and waiting. */
#pragma once

#include "analysis/totals.h"

struct task_cost {
    int32_t pid, tid; /* -1 if unknown; a process has no tid */
    const char *name; /* borrowed from the profile */
    uint64_t total, user, kernel, waiting;
};

typedef VECTOR(struct task_cost) task_cost_list;

/* Largest first. A task that changed its name has a row for each name. */
task_cost_list costs_by_process(const struct totals *totals);
task_cost_list costs_by_thread(const struct totals *totals);
void task_cost_list_free(task_cost_list *costs);
