/* The processes and threads of a recording as they are at the present point of the stream. */
#pragma once

#include "base/map.h"
#include "process/address_space.h"
#include "process/procfs.h"
#include "profile/profile.h"
#include "profile/renewal.h"

struct live_thread {
    int32_t tid;
    char name[TASK_NAME_SIZE];
    uint64_t ended_at;      /* 0 while it runs */
    stack_id running_stack; /* of its latest sample on a CPU, or 0 */
    /* Its row in the profile, which holds while the process's row is this one. */
    thread_id row;
    process_id row_process;
    /* The name that its interpreter has for it, or ""; and when and how often that was sought. */
    char given_name[128];
    uint64_t named_at;
    uint32_t name_searches;
};

static inline const char *thread_title(const struct live_thread *thread)
{
    return *thread->given_name ? thread->given_name : thread->name;
}

/* What the interpreter of a process calls its threads. */
struct given_names {
    struct map by_id;   /* of texts, by the ids of the process's own PID namespace */
    bool has_other_ids; /* than ours */
    uint64_t read_at, refresh_at, paid_until;
};

struct live_process {
    int32_t pid, parent_pid;
    char name[TASK_NAME_SIZE];
    struct map threads; /* of struct live_thread, by tid */
    size_t running_threads;
    bool has_had_threads; /* besides the main one */
    struct address_space space;
    struct root *root;                  /* the last one known, or NULL */
    struct region interpreter;          /* its image is NULL if there is none */
    struct region unwalked_interpreter; /* likewise, where the sampler cannot read its frames */
    bool interpreter_has_run;           /* a stack has shown it; until then it is a guess */
    struct given_names given_names;
    bool out_of_date; /* records were lost, so /proc has to be read again */
    process_id row;   /* 0 until an event needs it */
};

/* A zeroed table is empty. */
struct tasks {
    struct map processes;  /* of struct live_process, by pid */
    size_t copied_regions; /* by forks, since the last check of the size */
};

void tasks_free(struct tasks *tasks);

struct live_process *tasks_find(const struct tasks *tasks, int32_t pid);
/* A process without threads that replaces any with this pid. It inherits from `parent`, if any. */
struct live_process *tasks_add(struct tasks *tasks, int32_t pid, const struct live_process *parent);
/* Forgets the threads that ended before `time`, and the processes that then have none. */
void tasks_forget_ended(struct tasks *tasks, uint64_t time);
/* Of all processes together. */
size_t tasks_count_regions(const struct tasks *tasks);
/* Fails if forks have made more regions than a machine has. It is cheap enough for each event. */
bool tasks_check_size(struct tasks *tasks, struct error *error);
/* After a renewal of the profile. */
void tasks_renew(struct tasks *tasks, struct renewal *renewal);

struct live_thread *process_find_thread(const struct live_process *process, int32_t tid);
/* Starts a thread, or renames one that is there. The main thread names the process. */
struct live_thread *process_set_thread(struct live_process *process, int32_t tid, const char *name);
void process_end_thread(struct live_process *process, struct live_thread *thread, uint64_t time);
/* Leaves it without threads and mappings. */
void process_clear_for_exec(struct live_process *process);

/* These add the process, or it and the thread, to the profile under their present names. */
process_id process_row(struct live_process *process, struct profile *profile);
thread_id process_thread_row(struct live_process *process, struct live_thread *thread,
                             struct profile *profile);
