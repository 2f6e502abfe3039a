#include "analysis/costs/task_costs.h"

#include "base/map.h"
#include "profile/wait.h"

#include <string.h>

static int compare_costs(const void *left, const void *right)
{
    const struct task_cost *a = left;
    const struct task_cost *b = right;
    int order = compare_u64(b->total, a->total);
    order = order ? order
                  : compare_u64(key_of_pair((uint32_t)a->pid, (uint32_t)a->tid),
                                key_of_pair((uint32_t)b->pid, (uint32_t)b->tid));
    return order ? order : strcmp(a->name, b->name);
}

static task_cost_list costs_by_task(const struct totals *totals, bool by_thread)
{
    const struct profile *profile = totals->profile;
    size_t count = by_thread ? profile->threads.count : profile->processes.count;
    AUTO_FREE struct task_cost *by_id = allocate(count, sizeof *by_id);
    vector_for_each (entry, &totals->event->entries) {
        const struct thread *thread = &profile->threads.items[entry->thread];
        const struct process *process = &profile->processes.items[thread->process];
        struct task_cost *cost = &by_id[by_thread ? entry->thread : thread->process];
        cost->pid = process->pid;
        cost->tid = by_thread ? thread->tid : -1;
        cost->name = by_thread ? thread->name : process->name;
        cost->total += entry->measures.weight;
        if (wait_of_sample(profile, entry->stack, entry->state))
            cost->waiting += entry->measures.weight;
        else if (layer_of_stack(profile, entry->stack) == LAYER_KERNEL)
            cost->kernel += entry->measures.weight;
        else
            cost->user += entry->measures.weight;
    }
    task_cost_list costs = {0};
    for (size_t id = 1; id < count; id++)
        if (by_id[id].name)
            vector_push(&costs, by_id[id]);
    vector_sort(&costs, compare_costs);
    return costs;
}

task_cost_list costs_by_process(const struct totals *totals)
{
    return costs_by_task(totals, false);
}

task_cost_list costs_by_thread(const struct totals *totals)
{
    return costs_by_task(totals, true);
}

void task_cost_list_free(task_cost_list *costs)
{
    vector_free(costs);
}
