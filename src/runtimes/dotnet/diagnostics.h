/* The diagnostics socket of a .NET process: starts and stops EventPipe sessions, and attaches. */
#pragma once

#include "base/cursor.h"
#include "process/process_facts.h"
#include "process/root.h"

struct diagnostics_target {
    int32_t pid;
    struct root *root;
    struct process_facts facts;
    bool is_old; /* it has refused to choose a rundown, as before .NET 9, or events, before 10 */
};

enum session_kind {
    SESSION_LIVE,    /* tells of methods as they are compiled */
    SESSION_RUNDOWN, /* tells nothing until it is stopped, and then of all that have run */
};

enum diagnostics_reply {
    DIAGNOSTICS_WAITING,
    DIAGNOSTICS_DONE,
    DIAGNOSTICS_REFUSED,
};

/* Where the runtime has made its socket, as the process names it. */
const char *diagnostics_folder(const struct diagnostics_target *target);

/*
 * These give the connection on which the reply will come, or -1 with errno set. They never block.
 * After the reply to a start, the session's events come the same way.
 */
int diagnostics_start(const struct diagnostics_target *target, enum session_kind kind);
/* For a session that tells of these, which are of enum topic, with stacks. */
int diagnostics_start_topics(const struct diagnostics_target *target, unsigned topics);
int diagnostics_stop(const struct diagnostics_target *target, uint64_t session);
/* Has the runtime load a profiler, and pass it the request. */
int diagnostics_attach_profiler(const struct diagnostics_target *target, const uint8_t class_id[16],
                                const char *path, struct cursor request);

/* Steps over the reply if it is whole. */
enum diagnostics_reply diagnostics_take_reply(struct cursor *received, uint64_t *session);
/* The same for the reply to an attachment, which is an HRESULT. */
enum diagnostics_reply diagnostics_take_result(struct cursor *received, uint64_t *result);
