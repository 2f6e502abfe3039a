#include "analysis/tally.h"

#include "base/buffer.h"
#include "base/map.h"

enum {
    CACHED_ENTRIES_MAX = 8192
};

static uint64_t hash_of(const struct tally_entry *entry)
{
    return seeded_mix(key_of_pair(entry->labels, entry->state),
                      key_of_pair(entry->thread, entry->stack));
}

static inline bool is_like(const struct tally_entry *a, const struct tally_entry *b)
{
    return a->thread == b->thread && a->stack == b->stack && a->state == b->state &&
           a->labels == b->labels;
}

static inline struct tally_entry *entry_like(struct tally *tally, struct event_tally *event,
                                             const struct tally_entry *like)
{
    if (like->stack >= tally->first_entries.count)
        vector_resize(&tally->first_entries,
                      max_u64(tally->profile->stacks.count, like->stack + 1));
    uint32_t *first = &tally->first_entries.items[like->stack];
    if (!*first) {
        *first = (uint32_t)event->entries.count + 1;
    } else if (*first <= event->entries.count && is_like(&event->entries.items[*first - 1], like)) {
        return &event->entries.items[*first - 1];
    } else {
        uint64_t hash = hash_of(like);
        hash_index_for_each (probe, &event->index, hash)
            if (is_like(&event->entries.items[probe.row], like))
                return &event->entries.items[probe.row];
        hash_index_add(&event->index, hash, (uint32_t)event->entries.count);
    }
    vector_push(&event->entries, *like);
    vector_last(&event->entries)->measures = (struct measures){0};
    return vector_last(&event->entries);
}

/* The check is on the grand totals, so no part of them can overflow later. */
static bool add_checked(uint64_t *sum, uint64_t amount, struct error *error)
{
    return !__builtin_add_overflow(*sum, amount, sum) ||
           fail(error, "Check that the input is sound, or scale its weights down.",
                "the counts add up to more than 64 bits can hold");
}

static struct event_tally *make_room_for(struct tally *tally, type_id type)
{
    if (type >= tally->events.count)
        vector_resize(&tally->events, (size_t)type + 1);
    return &tally->events.items[type];
}

void tally_reserve(struct tally *tally, type_id type, size_t count)
{
    struct event_tally *event = make_room_for(tally, type);
    vector_reserve(&event->entries, count);
}

static bool add_durations(struct tally *tally, struct durations durations, struct error *error)
{
    struct event_tally *event = make_room_for(tally, durations.type);
    duration_table_add(&event->durations, 0, durations);
    return add_checked(&event->timed_calls, durations.count, error);
}

bool tally_add(struct tally *tally, type_id type, const struct tally_entry *entry,
               struct error *error)
{
    struct event_tally *event = make_room_for(tally, type);
    if (!add_checked(&event->measures.weight, entry->measures.weight, error) ||
        !add_checked(&event->measures.samples, entry->measures.samples, error) ||
        !add_checked(&event->measures.calls, entry->measures.calls, error))
        return false;
    measures_add(&entry_like(tally, event, entry)->measures, entry->measures);
    return true;
}

struct event sum_of_entry(type_id type, const struct tally_entry *entry)
{
    return (struct event){
        .kind = EVENT_SUM,
        .thread = entry->thread,
        .cpu = CPU_UNKNOWN,
        .labels = entry->labels,
        .sum = {type, entry->stack, entry->measures.weight, entry->measures.samples, entry->state},
    };
}

static bool tally_accept(struct sink *sink, const struct event *event, struct error *error)
{
    struct tally *tally = CONTAINER_OF(sink, struct tally, sink);
    if (event->kind == EVENT_DURATIONS)
        return add_durations(tally, event->durations, error);
    if (!event_has_measures(event))
        return event->kind != EVENT_LOSS || add_checked(&tally->lost, event->loss.count, error);
    type_id type;
    struct tally_entry entry = entry_of_event(tally->profile, event, &type);
    return tally_add(tally, type, &entry, error);
}

void tally_init(struct tally *tally, const struct profile *profile)
{
    *tally = (struct tally){.sink.accept = tally_accept, .profile = profile};
}

static bool pass_on_oldest(struct tally_queue *queue, struct error *error)
{
    struct queued_entry *oldest =
        &queue->waiting[(queue->next - queue->count--) % TALLY_QUEUE_SIZE];
    if (oldest->is_sample && stack_unsampled_reason(queue->tally->profile, oldest->entry.stack))
        oldest->entry.measures.samples = 0;
    return tally_add(queue->tally, oldest->type, &oldest->entry, error);
}

bool tally_queue_flush(struct tally_queue *queue, struct error *error)
{
    while (queue->count)
        if (!pass_on_oldest(queue, error))
            return false;
    return true;
}

/* Both ways to an entry take two steps. This is the first. */
static void prefetch_positions(const struct tally *tally, const struct queued_entry *queued)
{
    const struct hash_index *index = &tally_of_type(tally, queued->type)->index;
    if (tally->profile->gaps)
        __builtin_prefetch(&tally->profile->stacks.items[queued->entry.stack]);
    if (queued->entry.stack < tally->first_entries.count)
        __builtin_prefetch(&tally->first_entries.items[queued->entry.stack]);
    if (index->count > CACHED_ENTRIES_MAX)
        hash_index_prefetch(index, hash_of(&queued->entry));
}

static void prefetch_entry(const struct event_tally *event, uint32_t position)
{
    __builtin_prefetch(&event->entries.items[position]);
    __builtin_prefetch(&event->entries.items[position].measures.calls);
}

static void prefetch_entries(const struct tally *tally, const struct queued_entry *queued)
{
    const struct event_tally *event = tally_of_type(tally, queued->type);
    stack_id stack = queued->entry.stack;
    if (stack < tally->first_entries.count &&
        tally->first_entries.items[stack] < event->entries.count)
        prefetch_entry(event,
                       tally->first_entries.items[stack] - !!tally->first_entries.items[stack]);
    if (event->index.count <= CACHED_ENTRIES_MAX)
        return;
    struct hash_probe probe = hash_probe_for(hash_of(&queued->entry));
    if (hash_index_advance(&event->index, &probe))
        prefetch_entry(event, probe.row);
}

static thread_id joined_thread(struct tally_queue *queue, thread_id thread)
{
    const struct profile *profile = queue->tally->profile;
    process_id process = profile->threads.items[thread].process;
    if (!queue->joins_threads || profile->frame_flags & FRAME_HOLDS_GIL)
        return thread;
    if (process >= queue->thread_of_process.count)
        vector_resize(&queue->thread_of_process, profile->processes.count);
    thread_id *first = &queue->thread_of_process.items[process];
    return *first = *first ?: thread;
}

static bool queue_accept(struct sink *sink, const struct event *event, struct error *error)
{
    struct tally_queue *queue = CONTAINER_OF(sink, struct tally_queue, sink);
    struct tally *tally = queue->tally;
    if (!event_has_measures(event))
        return tally_accept(&tally->sink, event, error);
    struct queued_entry *added = &queue->waiting[queue->next++ % TALLY_QUEUE_SIZE];
    queue->count++;
    added->entry = entry_of_judged_event(event, true, &added->type);
    added->entry.thread = joined_thread(queue, event->thread);
    added->is_sample = event->kind == EVENT_SAMPLE;
    if (tally_of_type(tally, added->type)->entries.count <= CACHED_ENTRIES_MAX)
        return pass_on_oldest(queue, error);
    prefetch_positions(tally, added);
    if (queue->count < TALLY_QUEUE_SIZE)
        return true;
    prefetch_entries(tally,
                     &queue->waiting[(queue->next + TALLY_QUEUE_SIZE / 2) % TALLY_QUEUE_SIZE]);
    return pass_on_oldest(queue, error);
}

void tally_queue_init(struct tally_queue *queue, struct tally *tally, bool joins_threads)
{
    *queue = (struct tally_queue){{queue_accept}, tally, .joins_threads = joins_threads};
}

void tally_queue_free(struct tally_queue *queue)
{
    vector_free(&queue->thread_of_process);
}

void tally_free(struct tally *tally)
{
    vector_for_each (event, &tally->events) {
        vector_free(&event->entries);
        hash_index_free(&event->index);
        duration_table_free(&event->durations);
    }
    vector_free(&tally->events);
    vector_free(&tally->first_entries);
}

const struct event_tally *tally_of_type(const struct tally *tally, type_id type)
{
    static const struct event_tally empty;
    return type < tally->events.count ? &tally->events.items[type] : &empty;
}

bool tally_choose_type(const struct tally *tally, const char *name, type_id *chosen,
                       struct error *error)
{
    const struct profile *profile = tally->profile;
    *chosen = TYPE_UNKNOWN;
    for (type_id type = (type_id)profile->types.count; type-- > 0;) {
        if (name && strcmp(profile->types.items[type].name, name) != 0)
            continue;
        if (tally_of_type(tally, type)->entries.count ||
            !tally_of_type(tally, *chosen)->entries.count)
            *chosen = type;
    }
    if (!name || *chosen != TYPE_UNKNOWN)
        return true;
    CLEANUP(buffer_free) struct buffer names = {0};
    vector_for_each (type, &profile->types)
        buffer_printf(&names, "%s%s", names.size ? ", " : "", type->name);
    fail(error, NULL, "there is no event '%s'", name);
    return fail_remedy(error, "The events are: %s.", names.size ? buffer_text(&names) : "none");
}

uint64_t tally_samples(const struct tally *tally)
{
    uint64_t samples = 0;
    vector_for_each (event, &tally->events)
        samples += event->measures.samples;
    return samples;
}

bool tally_is_empty(const struct tally *tally)
{
    vector_for_each (event, &tally->events)
        if (event->entries.count)
            return false;
    return true;
}
