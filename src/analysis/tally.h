/*
 * Adds up a stream of events by type, thread, stack and labels. Its memory follows the number of
 * distinct stacks, since a view passes on only the labels that an output asks for. Weights of
 * different types are never added together.
 */
#pragma once

#include "profile/durations.h"
#include "profile/gap.h"

struct tally_entry {
    thread_id thread;
    stack_id stack;
    enum thread_state state;
    label_set_id labels;
    struct measures measures;
};

/* All that was counted of one event type. */
struct event_tally {
    struct measures measures;
    VECTOR(struct tally_entry) entries;
    struct hash_index index;         /* of those that are not in `first_entries` */
    struct duration_table durations; /* of all threads together */
    uint64_t timed_calls;            /* those in that table */
};

struct tally {
    struct sink sink;
    const struct profile *profile;
    VECTOR(struct event_tally) events; /* by type; may be shorter than the table of types */
    /* By stack, where its first entry is in that one's event, plus one. Most have no other. */
    VECTOR(uint32_t) first_entries;
    uint64_t lost;
    const struct heap_summary *heap; /* of the view that has filled it, or NULL */
};

/* `profile` has the events' stacks, and is borrowed. */
void tally_init(struct tally *tally, const struct profile *profile);
void tally_free(struct tally *tally);

/* Makes room for so many entries of a type. */
void tally_reserve(struct tally *tally, type_id type, size_t count);
/* Fails if a sum of the type would overflow. */
bool tally_add(struct tally *tally, type_id type, const struct tally_entry *entry,
               struct error *error);

/* entry_of_event(), for a caller who knows whether the stack has no reason to be unsampled. */
static inline struct tally_entry entry_of_judged_event(const struct event *event, bool is_sampled,
                                                       type_id *type)
{
    struct tally_entry entry = {
        event->thread, stack_of_event(event), state_of_event(event), event->labels, {0}};
    if (event->kind == EVENT_SAMPLE) {
        *type = event->sample.type;
        entry.measures.weight = event->sample.weight;
        entry.measures.samples = is_sampled;
    } else if (event->kind == EVENT_SUM) {
        *type = event->sum.type;
        entry.measures = (struct measures){event->sum.weight, event->sum.samples, 0};
    } else {
        *type = event->call_sum.type;
        entry.measures = (struct measures){event->call_sum.self, 0, event->call_sum.calls};
    }
    return entry;
}

/* The entry that an event with measures stands for, and its type. */
static inline struct tally_entry entry_of_event(const struct profile *profile,
                                                const struct event *event, type_id *type)
{
    return entry_of_judged_event(
        event, event->kind == EVENT_SAMPLE && !stack_unsampled_reason(profile, event->sample.stack),
        type);
}

enum {
    TALLY_QUEUE_SIZE = 32
};

struct queued_entry {
    struct tally_entry entry;
    type_id type;
    bool is_sample; /* so it counts as one, unless its stack says that it is unsampled */
};

/*
 * A sink in front of a tally. Samples wait in it while the processor fetches their places, each of
 * which is a cache miss in a large profile.
 */
struct tally_queue {
    struct sink sink;
    struct tally *tally;
    /*
     * Then one thread stands for all of its process, which can save most entries. That ends once a
     * frame holds the GIL, since remarks tell which threads do.
     */
    bool joins_threads;
    VECTOR(thread_id) thread_of_process;
    struct queued_entry waiting[TALLY_QUEUE_SIZE];
    size_t count, next;
};

void tally_queue_init(struct tally_queue *queue, struct tally *tally, bool joins_threads);
void tally_queue_free(struct tally_queue *queue);
/* The tally is whole only after this. */
bool tally_queue_flush(struct tally_queue *queue, struct error *error);

/* The reverse of entry_of_event(), but without the calls. */
struct event sum_of_entry(type_id type, const struct tally_entry *entry);

bool tally_is_empty(const struct tally *tally);
/* Of all types. */
uint64_t tally_samples(const struct tally *tally);
/* Empty for a type that had no events, and for TYPE_UNKNOWN. */
const struct event_tally *tally_of_type(const struct tally *tally, type_id type);

/*
 * The type called `name`, or for NULL the first one with samples. Without a name it cannot fail,
 * and gives TYPE_UNKNOWN if the profile has no types.
 */
bool tally_choose_type(const struct tally *tally, const char *name, type_id *chosen,
                       struct error *error);
