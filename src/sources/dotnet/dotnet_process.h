/* The events of one running .NET process, from the follower that relays them to the resolver. */
#pragma once

#include "resolve/resolver.h"
#include "runtimes/dotnet/activity.h"
#include "runtimes/dotnet/event_queue.h"

struct dotnet_process {
    int32_t pid;
    /* Its events from before this time have been passed on. 0 once there will be no more. */
    uint64_t owed_since;
    bool has_session;
    struct error failure; /* why it has none, or no longer; the cause is empty otherwise */

    struct activity activity;
    struct resolver *resolver;
    char *name;
    int follower; /* the socket to it, or -1 */
    int stream;   /* the file that it writes */
    uint64_t read_size, read_at, now, left_at, reviewed_at;
    struct buffer bytes;
    struct nettrace trace;
    struct event_queue queue;
    uint64_t clock_offset; /* of its time namespace */
    bool has_other_ids;
    struct map tids; /* ours, by those of its PID namespace */
    uint64_t tids_read_at;
};

/* `is_starting` if it was not running before the recording. Borrows the resolver. */
struct dotnet_process *dotnet_process_new(struct resolver *resolver, struct profile *profile,
                                          int32_t pid, unsigned topics, bool is_starting);
void dotnet_process_free(struct dotnet_process *process);

/* Waits until the session has begun or failed, or until the deadline. */
void dotnet_process_await_session(struct dotnet_process *process, uint64_t deadline);
/* Passes on the events that are sure to be in order by `time`. */
void dotnet_process_update(struct dotnet_process *process, uint64_t time);
/* Has the session ended. Nothing after `time` counts. */
void dotnet_process_leave(struct dotnet_process *process, uint64_t time);
/* After that: waits for the rest until the deadline, and passes it on. */
void dotnet_process_finish(struct dotnet_process *process, uint64_t deadline);
