/*
 * One asyncio task or greenlet of another process, as it was last read.
 *
 * The process is not stopped for that. So a reading lists the words that it rests on, and counts
 * only if they are all found unchanged afterwards (process/memory_watch.h).
 */
#pragma once

#include "profile/wait.h"
#include "runtimes/python/remote/frames.h"

enum {
    /* One of a task's first witnesses nearly always changes if it runs, or comes to be awaited. */
    TASK_SENTINELS = 3,
    TASK_NAME_MAX = 200,
    TASK_DEPTH_MAX = 256,
};

enum task_state {
    TASK_ENDED, /* or its loop is not running */
    TASK_RUNNING,
    TASK_SUSPENDED,
};

/* What the source of the event `tasks` has last seen of a task, and not yet emitted. */
struct task_account {
    uint64_t since; /* 0 while it does not count */
    stack_id stack;
    label_set_id labels;
    int32_t tid;
    enum wait wait;
};

struct task {
    uint64_t address;
    bool is_greenlet;

    /* The reading */
    enum task_state state;
    enum wait wait; /* of a running task, that of its thread */
    struct buffer name;
    uint64_t loop, thread_state;
    python_frame_list frames; /* outermost first */
    /* It is awaited by a task that has one of its `goals` among `awaited`. See awaiters.h. */
    address_list goals;
    uint64_t awaited[2];
    witness_list witnesses;

    /* The table's */
    struct task *parent; /* one that awaits it */
    uint32_t child_count;
    int32_t listings; /* the entries of asyncio's set that name it */
    bool is_stale;    /* it has to be read again; after an update, it could not be */
    bool is_cold;     /* it has not changed of late, and only its sentinels are watched */
    uint64_t changed_in, linked_in; /* rounds */
    uint64_t read_in, watched_in;   /* passes of verification */
    uint64_t changed_at;

    struct task_account account;
};

void task_free_reading(struct task *task);

/* What the readers of one process's tasks share. */
struct task_reader {
    struct python_objects *objects;
    int32_t pid;
    struct known_python python;
    struct map tids; /* by thread state; forgotten now and then */
};

/* The main thread, if the state's own cannot be told. */
int32_t task_reader_tid(struct task_reader *reader, uint64_t thread_state);

/* Leaves the name empty unless the slot has a string, or asyncio's number for one. */
void task_read_name(struct task_reader *reader, struct task *task, uint64_t slot);
/*
 * A running task counts even if its witnesses have changed. But the pages that it was read from are
 * of different moments, and its address may have been another task's in some of them. So it loses
 * its name unless the witnesses from `first` on, which tie that to its code, all hold at once.
 */
void task_confirm_name(const struct task_reader *reader, struct task *task, size_t first);

/*
 * Sets the frames of a running task to those that its thread has from `root` on, or with 0 to all.
 * Calls that are too short to be read are left out. False if the thread is no longer there.
 */
bool task_read_running(struct task_reader *reader, struct task *task, uint64_t root);
