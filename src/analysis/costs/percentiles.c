#include "analysis/costs/percentiles.h"

struct row {
    uint64_t longest, count;
    uint32_t subject;
};

typedef VECTOR(struct row) row_list;

/* A percentile is the shortest time that so many of the calls did not exceed. */
struct percentiles *percentiles_by_subject(const struct cost_tree *tree,
                                           const struct event_tally *event)
{
    struct percentiles *all = allocate(tree->subjects.count, sizeof *all);
    AUTO_FREE uint64_t *passed = allocate(tree->subjects.count, sizeof *passed);
    AUTO_FREE row_list rows = {0};
    vector_for_each (bucket, &event->durations.buckets) {
        const struct durations *durations = &bucket->durations;
        uint32_t subject = place_of_node(tree, tree->node_of_stack[durations->stack])->subject;
        vector_push(&rows, (struct row){durations->longest, durations->count, subject});
        all[subject].timed_calls += durations->count;
    }
    vector_sort_by(&rows, longest);
    vector_for_each (row, &rows) {
        struct percentiles *times = &all[row->subject];
        if (passed[row->subject] < times->timed_calls - times->timed_calls / 2)
            times->median = row->longest;
        if (passed[row->subject] < times->timed_calls - times->timed_calls / 100)
            times->p99 = row->longest;
        times->maximum = row->longest;
        passed[row->subject] += row->count;
    }
    return all;
}
