#include "analysis/dataset.h"

#include "analysis/filter/view.h"

static struct dataset *new_with_profile(struct profile *profile)
{
    struct dataset *dataset = allocate(1, sizeof *dataset);
    dataset->profile = profile;
    tally_init(&dataset->tally, dataset->profile);
    return dataset;
}

struct dataset *dataset_new(void)
{
    return new_with_profile(profile_new());
}

struct dataset *dataset_new_beside(const struct profile *other)
{
    return new_with_profile(profile_new_beside(other));
}

void dataset_free(struct dataset *dataset)
{
    if (!dataset)
        return;
    profile_free(dataset->profile);
    tally_free(&dataset->tally);
    free(dataset);
}

static bool replay(struct view *view, type_id type, const struct tally_entry *entry,
                   struct error *error)
{
    struct event sum = sum_of_entry(type, entry);
    struct event calls = {
        .kind = EVENT_CALL_SUM,
        .thread = entry->thread,
        .labels = entry->labels,
        .call_sum = {.type = type, .stack = entry->stack, .calls = entry->measures.calls}};
    bool has_only_calls =
        entry->measures.calls && !entry->measures.weight && !entry->measures.samples;
    return (has_only_calls || view_accept(view, &sum, error)) &&
           (!entry->measures.calls || view_accept(view, &calls, error));
}

bool dataset_add(struct dataset *dataset, const struct tally *tally, const struct filters *filters,
                 entry_editor *edit, void *context, struct error *error)
{
    CLEANUP(view_free) struct view view;
    view_init(&view, filters, VIEW_ALL_EVENTS | VIEW_ARGUMENTS | VIEW_ONE_INPUT, dataset->profile,
              &dataset->tally.sink);
    view_begin_source(&view, tally->profile);
    if (tally->events.count && tally_is_empty(&dataset->tally))
        tally_reserve(&dataset->tally, 0, tally->events.items[0].entries.count);
    bool added = true;
    for (type_id type = 0; type < tally->events.count; type++)
        vector_for_each (entry, &tally->events.items[type].entries) {
            struct tally_entry copy = *entry;
            if (added && (!edit || edit(context, type, &copy)))
                added = replay(&view, type, &copy, error);
        }
    view_end_source(&view);
    dataset->tally.lost += tally->lost;
    bool is_all_dropped = view.dropped_samples && tally_is_empty(&dataset->tally);
    return added && (!is_all_dropped || view_explain_emptiness(&view, error));
}
