/* The sources of one recording, and the resolver that they all feed. */
#pragma once

#include "abi/agent.h"
#include "sources/merge.h"
#include "sources/source.h"

/* Start from a zeroed one, and do not move it. */
struct source_set {
    VECTOR(struct source *) sources; /* in the order of the table, and then as they were added */
    size_t started_count;
    const char *name;        /* of the first, by which the recording goes */
    unsigned gives;          /* enum capability, of the sources that are open */
    struct buffer variables; /* for the command's environment: "NAME=VALUE", each with a NUL */
    struct merge merge;      /* a source adds its queues once it starts, and removes them again */
    struct resolver *resolver;
    struct region_invitations invitations; /* for TARGET_CALLER, once started */
    struct agent_links *task_agents;       /* whose hellos tell of forks and execs, or NULL */
};

/* What the sources for this request will give, at the least. Only `wanted` and `events` count. */
unsigned source_request_gives(const struct source_request *request);

/* Opens the sources that the request needs, and sets its `set`. Free the set even on failure. */
bool source_set_open(struct source_set *set, struct source_request *request, struct error *error);
/* Makes the resolver, with what the sources have declared added to `options`. */
void source_set_connect(struct source_set *set, struct profile *profile, struct sink *sink,
                        struct resolver_options options);
bool source_set_start(struct source_set *set, struct error *error);
/* Closes the sources, and frees the resolver. The set is then as if zeroed. */
void source_set_free(struct source_set *set);

/* Waits until a drain is due, or `time` has passed. True if `descriptor` has become readable. */
bool source_set_wait(const struct source_set *set, int descriptor, uint64_t time);
/* Passes on what has been captured up to `time`, which is from kernel_clock(). */
void source_set_drain(struct source_set *set, uint64_t time);
/* After a drain: has the waits that still last passed on, so that the stream can be cut here. */
void source_set_flush(struct source_set *set, uint64_t time);
void source_set_stop(struct source_set *set);
/* The earliest `owes_since` of its sources, or 0. */
uint64_t source_set_owes_since(const struct source_set *set);

bool source_set_can_renew(const struct source_set *set);
/* As resolver_renew(), for the resolver and all sources. */
void source_set_renew(struct source_set *set);
/* The same, but the caller gets what the profile held, and frees it. */
struct profile *source_set_retire_profile(struct source_set *set);
/*
 * For a consumer that cuts the stream into parts which each stand alone. At the start of one, this
 * passes on the births of all live blocks again, with `is_restated`.
 */
void source_set_restate(struct source_set *set);

/* For sources. */

/* Opens one without adding it. If that fails, `variables` stay as they were. */
struct source *source_kind_open(const struct source_kind *kind,
                                const struct source_request *request, struct error *error);
/* Starts one more while the others run. The set takes it, and closes it on failure. */
bool source_set_add(struct source_set *set, struct source *source, struct error *error);
/* The first two steps of a drain, for a source that cannot wait for the next. Not from a queue. */
void source_set_merge(struct source_set *set, uint64_t time);
