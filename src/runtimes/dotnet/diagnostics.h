/* Starts and stops EventPipe sessions, through the diagnostics socket of a .NET process. */
#pragma once

#include "base/cursor.h"
#include "process/process_facts.h"
#include "process/root.h"

struct diagnostics_target {
    int32_t pid;
    struct root *root;
    struct process_facts facts;
    bool is_old; /* before .NET 9, a session cannot choose what its rundown has */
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

/*
 * These give the connection on which the reply will come, or -1 with errno set. They never block.
 * After the reply to a start, the session's events come the same way.
 */
int diagnostics_start(const struct diagnostics_target *target, enum session_kind kind);
int diagnostics_stop(const struct diagnostics_target *target, uint64_t session);

/* Steps over the reply if it is whole. */
enum diagnostics_reply diagnostics_take_reply(struct cursor *received, uint64_t *session);
