/*
 * Adds up a stream of events by type, thread and stack. Its memory follows the number of distinct
 * stacks. Weights of different types are never added together.
 */
#pragma once

#include "profile/event.h"

struct tally_entry {
    thread_id thread;
    stack_id stack;
    enum thread_state state;
    uint64_t weight, samples, calls; /* unsampled weight comes with no samples */
};

/* All that was counted of one event type. */
struct event_tally {
    uint64_t weight, samples, calls;
    VECTOR(struct tally_entry) entries;
    struct hash_index index;
};

struct tally {
    struct sink sink;
    const struct profile *profile;
    VECTOR(struct event_tally) events; /* by type; may be shorter than the table of types */
    uint64_t lost;
};

/* `profile` has the events' stacks, and is borrowed. */
void tally_init(struct tally *tally, const struct profile *profile);
void tally_free(struct tally *tally);

/* Empty for a type that had no events, and for TYPE_UNKNOWN. */
const struct event_tally *tally_of_type(const struct tally *tally, type_id type);

/*
 * The type called `name`, or for NULL the first one with samples. Without a name it cannot fail,
 * and gives TYPE_UNKNOWN if the profile has no types.
 */
bool tally_choose_type(const struct tally *tally, const struct profile *profile, const char *name,
                       type_id *chosen, struct error *error);
