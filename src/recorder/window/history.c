#include "recorder/window/history.h"

enum {
    ROW_SIZE = 48 /* about, with its share of the indexes and the strings */
};

static void note_change(struct generation *generation, const struct event *event)
{
    struct layout_change change = {
        event->kind, .pid = process_of_thread(generation->profile, event->thread)->pid};
    if (event->kind == EVENT_MAPPING)
        change.mapping = event->mapping;
    else if (event->kind == EVENT_FORK)
        change.parent_pid = event->fork.parent_pid;
    if (event->kind != EVENT_FORK || change.parent_pid != change.pid)
        vector_push(&generation->changes, change);
}

static bool accept_event(struct sink *sink, const struct event *event, struct error *error)
{
    (void)error;
    struct history *history = CONTAINER_OF(sink, struct history, sink);
    struct stretch *present = history_present(history);
    if (event->kind == EVENT_MAPPING || event->kind == EVENT_FORK || event->kind == EVENT_EXEC)
        note_change(present->generation, event);
    event_packer_add(&history->packer, event, &present->events);
    return true;
}

static struct generation *generation_new(struct profile *profile, uint64_t start)
{
    return copy_bytes(&(struct generation){profile, .start = start}, sizeof(struct generation));
}

void history_init(struct history *history, struct profile *profile)
{
    *history = (struct history){.sink = {accept_event}};
    vector_push(&history->stretches, (struct stretch){.generation = generation_new(profile, 0)});
}

static bool ends_generation(const struct history *history, const struct stretch *stretch)
{
    return stretch == history_present(history) || stretch[1].generation != stretch->generation;
}

static void drop_oldest(struct history *history)
{
    struct stretch *oldest = history->stretches.items;
    packed_events_free(&oldest->events);
    vector_free(&oldest->balances.all);
    if (ends_generation(history, oldest)) {
        if (oldest->generation->is_retired)
            profile_free(oldest->generation->profile);
        vector_free(&oldest->generation->changes);
        free(oldest->generation);
    }
    memmove(oldest, oldest + 1, --history->stretches.count * sizeof *oldest);
    history->dropped++;
}

void history_free(struct history *history)
{
    while (history->stretches.count)
        drop_oldest(history);
    vector_free(&history->stretches);
    event_packer_free(&history->packer);
}

uint64_t history_cut(struct history *history, uint64_t time, struct open_balances balances)
{
    event_packer_flush(&history->packer, &history_present(history)->events);
    struct generation *generation = history_present(history)->generation;
    vector_push(&history->stretches,
                (struct stretch){generation, .start = time,
                                 .change_count = generation->changes.count, .balances = balances});
    return history->dropped + history->stretches.count - 1;
}

static void inherit_mapping(void *context, int32_t pid, const struct mapping *mapping)
{
    struct generation *generation = context;
    vector_push(&generation->changes,
                (struct layout_change){EVENT_MAPPING, pid, .mapping = *mapping});
}

/* The stretch that has just begun stays, empty, since its balances have ids of the old profile. */
void history_renew(struct history *history, struct profile *old, size_t true_names,
                   const struct resolver *resolver)
{
    const struct stretch *empty = history_present(history);
    struct generation *retired = empty->generation;
    struct stretch next = {generation_new(retired->profile, empty->start), .start = empty->start,
                           .balances.type = empty->balances.type};
    retired->profile = old;
    retired->is_retired = true;
    retired->true_names = true_names;
    resolver_visit_mappings(resolver, inherit_mapping, next.generation);
    next.change_count = next.generation->changes.count;
    next.generation->inherited_rows = generation_row_count(next.generation);
    vector_for_each (balance, &empty->balances.all)
        vector_push(&next.balances.all, *balance);
    vector_push(&history->stretches, next);
}

size_t generation_row_count(const struct generation *generation)
{
    return profile_definition_count(generation->profile) + generation->changes.count;
}

/* What dropping it would free, once those before it are gone. */
static size_t size_of(const struct history *history, const struct stretch *stretch)
{
    size_t rows = ends_generation(history, stretch) ? generation_row_count(stretch->generation) : 0;
    return stretch->events.size + stretch->balances.all.count * sizeof(struct open_balance) +
           rows * ROW_SIZE;
}

void history_expire(struct history *history, uint64_t time, size_t size_limit, uint64_t needed)
{
    size_t size = 0;
    vector_for_each (stretch, &history->stretches)
        size += size_of(history, stretch);
    while (history->dropped + 1 < needed &&
           (history->stretches.items[1].start <= time || size > size_limit)) {
        size -= size_of(history, history->stretches.items);
        drop_oldest(history);
    }
}
