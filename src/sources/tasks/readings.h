/* The inner half of task_table.h: it reads the stale tasks, links them, and verifies both. */
#pragma once

#include "sources/tasks/asyncio.h"
#include "sources/tasks/greenlets.h"

typedef VECTOR(struct task *) task_list;

struct task_table {
    /* After an update. Those that have ended stay until the next. */
    task_list tasks;
    uint64_t round;
    bool has_changed;

    struct task_reader reader;
    struct frame_namer *namer;
    struct asyncio asyncio;
    struct greenlets greenlets;
    bool has_had_asyncio_tasks;

    struct map by_address;
    struct map by_awaited;
    task_list pending; /* those that are stale */
    struct memory_watch cold, warm, threads;
    size_t next_checked;
    uint64_t passes; /* of verification */
    bool walks_whole_lists, has_put_off_checks;

    uint64_t now, cpu_time, module_count;
    uint64_t next_import_check, next_loop_check, next_cooling, next_census;
};

void table_make_stale(struct task_table *table, struct task *task);
/* Adds a task to the next pass of verification. */
void table_watch(struct task_table *table, struct task *task);
/* Makes that pass. Those that have changed become stale. */
void table_check_watched(struct task_table *table);
/* Enters a task under what it awaits, or takes it out. */
void table_set_awaited(struct task_table *table, struct task *task, bool is_present);

/* Tasks that would not stand still for long enough remain stale. */
void table_read_stale(struct task_table *table);
