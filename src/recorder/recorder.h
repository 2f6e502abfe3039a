/*
 * Records a target for as long as it lasts, and hands the events to a consumer.
 *
 * It chooses the events, launches the command, starts the sources, drains them and relays signals.
 * The hooks run on the thread that drains, so one that takes long makes the rings overflow.
 */
#pragma once

#include "process/import_roots.h"
#include "process/source/keeper.h"
#include "recorder/config.h"
#include "recorder/renewal_test.h"
#include "recorder/signal_relay.h"
#include "recorder/time_order.h"
#include "runtimes/jit/preparation.h"
#include "sources/source_set.h"
#include "sources/target/launch.h"

/* Hooks may read it. */
struct recorder {
    struct recorder_config *config;
    struct consumer *consumer;
    struct profile *profile;
    event_list events;
    probe_list probes;
    struct source_request request;
    struct owner_log owners;
    struct import_root_finder import_roots;
    struct source_keeper *keeper; /* or NULL */
    struct preparation preparation;
    struct launch launch;
    struct signal_relay signals;
    struct source_set sources;     /* from `begin` to `stopped` */
    struct accounting *accounting; /* or NULL */
    uint64_t next_release;         /* of the events that it holds */
    struct time_order order;       /* unused without runtime events */
    struct renewal_test renewal_test;
};

/* Embed it, and get back to the owner with CONTAINER_OF. Only `open` and `finish` are required. */
struct consumer {
    /*
     * Gives the sink for the events, or NULL on failure. It runs before the command is forked, so
     * it must not start a thread or change what a child inherits.
     */
    struct sink *(*open)(struct consumer *consumer, struct recorder *recorder, struct error *error);
    /* The target runs and is being sampled. */
    bool (*begin)(struct consumer *consumer, struct recorder *recorder, struct error *error);
    /* After each drain. `now` is from kernel_clock(). */
    bool (*tick)(struct consumer *consumer, struct recorder *recorder, uint64_t now,
                 struct error *error);
    /* The last event has come, but names are still awaited, which can take long. */
    void (*stopped)(struct consumer *consumer, struct recorder *recorder);
    /* Runs whenever `begin` has been reached, also after a failure. */
    bool (*finish)(struct consumer *consumer, struct recorder *recorder, struct error *error);
    /* Always runs, even if `open` has not, as the last use of the profile. */
    void (*close)(struct consumer *consumer);
    /* When it needs its next tick. If that is 0, it gets ten in a second. */
    uint64_t tick_due;
    /* It reads no source files, so it needs no record of each process's owner, which only grows. */
    bool ignores_owners;
    /* It makes a recording, which needs the sampled lines and cannot follow a renewal. */
    bool keeps_source;
    /* It can all the same, since it keeps the old profiles: see recorder_retire_profile(). */
    bool retires_profiles;
    /* It shows or sends frames as they come, so none can wait for a name until its process ends. */
    bool is_live;
    /* `tick` sets it to end the sampling. */
    bool has_enough;
    /* `stopped` may set it, if nobody is left to read the names that are still awaited. */
    bool skips_names;
};

/*
 * Returns when the command, if there is one, has ended. It prints a failure at once, since the
 * command may run on for long. It gives the exit status to end with. Without a failure, the
 * error's cause is left empty.
 */
int recorder_run(struct recorder_config *config, struct consumer *consumer, struct error *error);

/* Passes on the events that are still held. A hook calls it before source_set_renew(). */
bool recorder_release(struct recorder *recorder, bool is_last, struct error *error);

/* Adds to the profile what a recording of it still lacks: its owners and its lines of source. */
void recorder_complete_profile(struct recorder *recorder);
/* For a hook, after a release: renews the profile. The caller frees the old one, now complete. */
struct profile *recorder_retire_profile(struct recorder *recorder);

/* For a hook, up to `stopped`. A cgroup or the machine never ends. */
bool recorder_target_has_ended(const struct recorder *recorder);
/* For a hook: whether the profile has more than `limit` definitions, and may be renewed. */
bool recorder_should_renew(const struct recorder *recorder, size_t limit);

/*
 * Opens /dev/null on each of descriptors 0 to 2 that is closed, so that none of our files gets its
 * number and with it our messages. The command still finds it closed.
 */
void fill_closed_standard_descriptors(void);
