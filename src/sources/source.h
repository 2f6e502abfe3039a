/*
 * A source watches a target and tells the resolver what it sees. The samplers are sources, and so
 * is the call tracer. Any number of them run side by side, in a set (source_set.h).
 */
#pragma once

#include "resolve/resolver.h"
#include "sources/accounting/accounting.h"
#include "sources/calls/tracing.h"
#include "sources/events/events.h"
#include "sources/target/target.h"

/* What a recording can ask for, and what a kind of source gives. */
enum capability {
    GIVES_SAMPLES = 1 << 0, /* of the request's events, from the threads that run */
    GIVES_WAITS = 1 << 1,
    GIVES_CALLS = 1 << 2,
    GIVES_BLOCKS = 1 << 3,         /* of memory */
    GIVES_TASKS = 1 << 4,          /* of asyncio, and greenlets */
    GIVES_PROBE_HITS = 1 << 5,     /* of the request's probes */
    GIVES_RUNTIME_EVENTS = 1 << 6, /* what .NET itself tells */
    /* The rest are not asked for. They tell the recorder and other sources what to expect. */
    GIVES_CAPTURES = 1 << 8, /* stacks to unwind, for which runtimes have to list their code */
    GIVES_INTERPRETED_FRAMES = 1 << 9, /* in those captures */
    GIVES_PROCESSES = 1 << 10, /* it reports forks, execs and exits, so that no other need */
};

/* What to record. A source borrows it. */
struct source_request {
    /* From the user. A source with settings of its own adds them here. */
    unsigned wanted;     /* enum capability, besides what `events` need */
    const char *sampler; /* a sampler's name; NULL or "auto" for the best that is permitted */
    bool include_idle;
    struct tracing tracing;

    /* From the recorder */
    const struct target *target;
    char *const *command; /* for TARGET_COMMAND */
    const event_list *events;
    const probe_list *probes; /* the events that no sampler gives; may be NULL */
    bool frequency_given;
    struct profile *profile;       /* takes notes on what is missing */
    struct accounting *accounting; /* hears why time is unsampled; may be NULL */
    struct source_set *set;
    /* It stands in for the signal sampler, and samples only what add_task() gives it. */
    bool is_stand_in;
};

/* Each kind embeds this, and fills it in when it opens. */
struct source {
    const struct source_kind *kind;
    int descriptor;            /* readable when it is time to drain; or -1 */
    uint64_t drain_interval;   /* it wants a drain at least this often, and may change that */
    uint64_t owes_since;       /* its events come late, and may still be from this time on; or 0 */
    unsigned lacks;            /* what its kind gives, but not on this machine */
    const char *unwalked_note; /* what to say on meeting an interpreter that no source walks */
    bool kernel_is_hidden;     /* as in struct resolver_options */
    const struct architecture *architecture; /* of its captures; NULL for our own */
};

/*
 * A drain has three steps: prepare() of each source, one merge by time of the queues that they have
 * put into the set's `merge`, and update() of each source. Times are from kernel_clock().
 */
struct source_kind {
    const char *name;
    unsigned gives;   /* enum capability */
    const char *harm; /* what it can do to a program here, if anything */

    /* Fails if this kind is not permitted or not possible here. It leaves the target alone. */
    struct source *(*open)(const struct source_request *request, struct error *error);
    void (*close)(struct source *source);
    /* Attaches. A command is recorded from its exec on. Borrows the resolver. */
    bool (*start)(struct source *source, struct resolver *resolver, struct error *error);
    /* Optional. The records up to `time` are about to be consumed. */
    void (*prepare)(struct source *source, uint64_t time);
    /* Optional. Passes on what does not come through a queue, and does whatever else is due. */
    void (*update)(struct source *source, uint64_t time);
    /* Optional. After a drain: passes on the weight that it has gathered for later samples. */
    void (*flush)(struct source *source, uint64_t time);
    /* Stops, and passes on the rest. Without this hook, its queues are drained a last time. */
    void (*stop)(struct source *source);

    /*
     * The profile has been renewed, which voids every id but those of event types. A source that
     * holds stacks from one drain to the next passes each to renewal_keep_stack(). One that holds
     * other ids sets `prevents_renewal`.
     */
    void (*keep_stacks)(struct source *source, struct renewal *renewal);
    bool prevents_renewal;
    /* Optional. See source_set_restate(). */
    void (*restate)(struct source *source);

    /*
     * Only for a stand-in, once it has started. It samples that thread, or with a tid of 0 the
     * whole process, until the process is removed or runs another program.
     */
    bool (*add_task)(struct source *source, struct task_id task, struct error *error);
    void (*remove_process)(struct source *source, int32_t pid);
};

/* The rows of the table in source_set.c. */
extern const struct source_kind chosen_sampler, wait_poller, task_source, chosen_tracer,
    heap_sampler, dotnet_source;
/* What `chosen_tracer` opens as (calls/route.c). */
extern const struct source_kind call_tracer;
