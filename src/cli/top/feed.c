#include "cli/top/feed.h"

#include "process/owners.h"

enum {
    /* Reached only if nobody takes the batches, as when the output is blocked. */
    BATCH_STACKS_MAX = 1 << 20
};

static bool accept_event(struct sink *sink, const struct event *event, struct error *error)
{
    struct feed *feed = CONTAINER_OF(sink, struct feed, sink);
    struct event copy = *event;
    copy.labels = 0;
    if (feed->labeller.keys->count && event_has_measures(event))
        copy.labels = labeller_choose(&feed->labeller, event,
                                      &feed->profile->label_sets.items[event->labels]);
    return feed->pending.sink.accept(&feed->pending.sink, &copy, error);
}

void feed_init(struct feed *feed, struct profile *profile, const struct filters *filters)
{
    *feed = (struct feed){.sink.accept = accept_event,
                          .labeller = {profile, .keys = &filters->where},
                          .profile = profile,
                          .filters = filters_for_whole_stacks(filters),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .batch = dataset_new()};
    tally_init(&feed->pending, feed->profile);
}

void feed_free(struct feed *feed)
{
    tally_free(&feed->pending);
    labeller_free(&feed->labeller);
    namesakes_free(&feed->namesakes);
    dataset_free(TAKE(feed->batch));
}

static bool is_named(const struct profile *profile, stack_id stack)
{
    for (; stack; stack = profile->stacks.items[stack].caller)
        if (!profile->frames.items[profile->stacks.items[stack].frame].location_count)
            return false;
    return true;
}

static bool hold_unless_named(void *context, type_id type, struct tally_entry *entry)
{
    struct tally *held = context;
    if (is_named(held->profile, entry->stack))
        return true;
    struct error cannot_overflow;
    tally_add(held, type, entry, &cannot_overflow);
    return false;
}

static void name_functions(struct feed *feed)
{
    struct profile *profile = feed->profile;
    if (feed->generation != profile->generation) {
        namesakes_free(&feed->namesakes);
        feed->named_count = 0;
        feed->generation = profile->generation;
    }
    if (feed->named_count == profile->functions.count)
        return;
    namesakes_name(&feed->namesakes, profile, (function_id)feed->named_count);
    namesakes_rename(&feed->namesakes, profile);
    feed->named_count = profile->functions.count;
}

void feed_pass_on(struct feed *feed, bool everything)
{
    if (everything)
        profile_name_remaining_frames(feed->profile);
    name_functions(feed);
    struct tally held;
    tally_init(&held, feed->profile);
    pthread_mutex_lock(&feed->lock);
    if (feed->forgets_pending) {
        tally_free(&feed->pending);
        feed->forgets_pending = false;
    }
    if (feed->batch->profile->stacks.count > BATCH_STACKS_MAX) {
        dataset_free(feed->batch);
        feed->batch = dataset_new();
    }
    struct error all_filtered;
    dataset_add(feed->batch, &feed->pending, &feed->filters, hold_unless_named, &held,
                &all_filtered);
    owners_keep_latest(feed->batch->profile, OWNER_PROPERTIES_KEPT);
    feed->unnamed = tally_samples(&held);
    pthread_mutex_unlock(&feed->lock);
    owners_keep_latest(feed->profile, 0);
    tally_free(&feed->pending);
    feed->pending = held;
}

struct dataset *feed_take(struct feed *feed, bool forget, uint64_t *unnamed)
{
    struct dataset *empty = dataset_new();
    pthread_mutex_lock(&feed->lock);
    struct dataset *batch = feed->batch;
    feed->batch = empty;
    feed->forgets_pending |= forget;
    *unnamed = feed->unnamed;
    pthread_mutex_unlock(&feed->lock);
    return batch;
}
