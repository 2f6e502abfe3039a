/* Whom to record. */
#pragma once

#include "base/error.h"
#include "process/procfs.h"

enum target_kind {
    TARGET_COMMAND, /* a child of ours that is waiting to exec */
    TARGET_PROCESSES,
    TARGET_CALLER, /* the process that has called stackwell_start() */
    TARGET_CGROUP,
    TARGET_MACHINE,
};

struct target {
    enum target_kind kind;
    struct id_list pids; /* for the first three kinds */
    char *cgroup;        /* its folder */
    /* For those with pids: without descendants, only until an exec, and perhaps one thread. */
    bool is_one_program;
    int32_t only_tid;
};

void target_free(struct target *target);

/* `list` is "PID[,PID]". A thread stands for its process. */
bool target_add_processes(struct target *target, const char *list, struct error *error);
/* `path` is a cgroup's folder, or its name as /proc/PID/cgroup gives it. */
bool target_set_cgroup(struct target *target, const char *path, struct error *error);

/* The processes that belong to the target now, descendants included. */
void target_list_processes(const struct target *target, struct id_list *pids);
/* Guesses, from the names of the files that are mapped. */
bool process_runs_interpreter(int32_t pid);
bool target_runs_interpreter(const struct target *target);
