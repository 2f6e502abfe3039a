/*
 * Turns what a .NET runtime tells into events of ours: the collector's pauses, waits for locks,
 * exceptions and allocations. It serves running processes and .nettrace files alike.
 */
#pragma once

#include "profile/event.h"
#include "runtimes/dotnet/nettrace.h"
#include "runtimes/dotnet/topics.h"
#include "unwind/chain.h"

#define TYPE_NAME_PAUSES "gc-pauses"
#define TYPE_NAME_CONTENTION "contention"
#define TYPE_NAME_EXCEPTIONS "exceptions"

#define NOTE_NO_LIVE_HEAP                                                                          \
    ".NET tells what it allocates, but not what it frees. So there is no live heap for it: "       \
    "its objects are only in alloc_space and alloc_objects, with the label `type`."

/* Something that a thread has begun, and that a later event ends. */
struct opening {
    uint64_t time;
    uint64_t owner; /* of a lock, or 0 */
    struct buffer stack;
};

struct pause {
    uint64_t since; /* 0 while the program runs */
    const char *generation, *reason;
    struct opening trigger;
};

/* Embed it, fill in the first group, and zero the rest. It holds no id between two events. */
struct activity {
    struct profile *profile;
    unsigned topics; /* enum topic */
    uint32_t pointer_size;
    stack_id (*find_stack)(struct activity *activity, const struct ready_chain *chain,
                           uint64_t time);
    /* For the runtime's id of a thread, or for 0: the process as a whole. */
    thread_id (*find_thread)(struct activity *activity, uint64_t thread);
    void (*pass_on)(struct activity *activity, struct event *event);
    bool ignores_ticks; /* since the same allocations are sampled too */

    uint64_t paused; /* nanoseconds so far */
    struct pause pause;
    uint64_t restarted_at; /* after the pause before */
    const char *background_reason;
    struct map suspensions; /* by thread: when it has asked for one, for the collector */
    struct map contentions; /* of struct opening, by thread */
    struct map stacks;      /* by the hash of their addresses */
    struct buffer text;
};

void activity_free(struct activity *activity);

/* The event type that -e calls so, or NULL. */
const struct event_type *activity_type_named(const char *name);
/* Those whose types the profile has. */
unsigned activity_topics_of(const struct profile *profile);

bool activity_wants(const struct activity *activity, const struct nettrace_event *event);
/* Give it those events, in time order. */
void activity_accept(struct activity *activity, const struct nettrace_event *event);
/* Ends what is still going on, as a deadlock is. Not for a session that has lost events. */
void activity_finish(struct activity *activity, uint64_t time);

stack_id activity_stack(struct activity *activity, const struct nettrace_event *event);
/* It remembers stacks until this call, which has to come before a renewal of the profile. */
void activity_forget_stacks(struct activity *activity);
