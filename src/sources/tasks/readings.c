#include "sources/tasks/readings.h"

#include "base/hash.h"

enum {
    ATTEMPTS = 3,
    /* The older a copy of a page is, the likelier it is to give a torn reading. */
    PAGES_AT_ONE_MOMENT = 24,
};

void table_make_stale(struct task_table *table, struct task *task)
{
    if (!task->is_stale)
        vector_push(&table->pending, task);
    task->is_stale = true;
    task->is_cold = false;
}

static void on_change(void *context, uint64_t address)
{
    struct task *task = map_pointer(&((struct task_table *)context)->by_address, address);
    if (task)
        table_make_stale(context, task);
}

void table_watch(struct task_table *table, struct task *task)
{
    if (task->watched_in != table->passes)
        memory_watch_add(&table->warm, task->witnesses.items, task->witnesses.count);
    task->watched_in = table->passes;
}

void table_check_watched(struct task_table *table)
{
    memory_watch_check(&table->warm, table->reader.objects->memory.tid, on_change, table);
    memory_watch_clear(&table->warm);
    table->passes++;
}

void table_set_awaited(struct task_table *table, struct task *task, bool is_present)
{
    for (size_t i = 0; i < COUNT_OF(task->awaited); i++) {
        struct task *known = map_pointer(&table->by_awaited, task->awaited[i]);
        if (is_present && task->awaited[i] && (!known || known->read_in < task->read_in))
            map_insert(&table->by_awaited, task->awaited[i])->pointer = task;
        else if (!is_present && known == task)
            map_remove(&table->by_awaited, task->awaited[i]);
    }
}

static void set_parent(struct task_table *table, struct task *task, struct task *parent)
{
    if (task->parent == parent)
        return;
    if (task->parent)
        task->parent->child_count--;
    if (parent)
        parent->child_count++;
    task->parent = parent;
    task->linked_in = task->changed_in = table->round;
}

/* It differs if another task has got the address, unless nothing in a stack would show that. */
static uint64_t identity_of(const struct task *task)
{
    return hash_mix(hash_bytes(task->name.bytes, task->name.size),
                    task->frames.count ? task->frames.items[0].code : 0);
}

static void read_task(struct task_table *table, struct task *task)
{
    struct page_cache *memory = &table->reader.objects->memory;
    if (memory->next_slot > PAGES_AT_ONE_MOMENT)
        page_cache_reset(memory, memory->tid);
    uint64_t identity = identity_of(task);
    table_set_awaited(table, task, false);
    task->state = TASK_ENDED;
    task->wait = WAIT_NONE;
    task->name.size = task->frames.count = task->goals.count = task->witnesses.count = 0;
    task->loop = task->thread_state = task->awaited[0] = task->awaited[1] = 0;
    /* A library that runs blocking code from asyncio has greenlets within the tasks. */
    if (!task->is_greenlet)
        asyncio_read_task(&table->asyncio, &table->reader, task);
    else if (!table->has_had_asyncio_tasks)
        greenlets_read(&table->reader, task);
    vector_for_each (witness, &task->witnesses)
        witness->owner = task->address;
    if (task->parent && identity_of(task) != identity)
        set_parent(table, task, NULL);
    task->read_in = table->passes;
    task->changed_in = table->round;
    task->changed_at = table->now;
    task->is_stale = false;
    table_set_awaited(table, task, true);
}

/* Tasks that await each other in a ring would have no root. */
static bool descends_from(const struct task *task, const struct task *ancestor)
{
    for (int depth = 0; task && task != ancestor && depth < TASK_DEPTH_MAX; depth++)
        task = task->parent;
    return task;
}

/*
 * An address may have been used again between the readings of two tasks. So when either has been
 * read anew, both are verified in one pass, which shows that there was a moment when both held.
 */
static void link_task(struct task_table *table, struct task *task)
{
    bool is_new = task->read_in == table->passes;
    struct task *before = task->parent;
    /* To await it directly, another would have to add a callback. */
    bool is_left_alone = task->is_cold && task->goals.count <= 1;
    if (before ? !is_new && before->read_in != table->passes : is_left_alone)
        return;
    struct task *parent = NULL;
    for (size_t i = 0; task->state != TASK_ENDED && i < task->goals.count && !parent; i++) {
        parent = map_pointer(&table->by_awaited, task->goals.items[i]);
        if (parent && parent != before && descends_from(parent, task))
            parent = NULL;
    }
    set_parent(table, task, parent);
    if (!parent)
        return;
    /* A running task is not read again, so it would keep an old link whatever that pass shows. */
    if (task->state == TASK_RUNNING && parent->read_in == table->passes)
        task->linked_in = table->round;
    table_watch(table, task);
    table_watch(table, parent);
}

/*
 * Whether a task runs is settled by the first look at it, or a second one would favour running.
 * Its stack is confirmed by then, but not who awaits it.
 */
static void read_again(struct task_table *table, struct task *task)
{
    if (task->state == TASK_RUNNING) {
        task->is_stale = false;
        task->goals.count = task->witnesses.count = 0;
        if (task->linked_in == table->round)
            set_parent(table, task, NULL);
        return;
    }
    read_task(table, task);
    if (task->state == TASK_RUNNING) {
        task->state = TASK_SUSPENDED;
        table_make_stale(table, task);
    }
}

/* Reads the stale tasks once. Those that change meanwhile are stale again. */
static void attempt_reading(struct task_table *table, bool is_first)
{
    AUTO_FREE task_list stale = table->pending;
    table->pending = (task_list){0};
    page_cache_reset(&table->reader.objects->memory, table->reader.objects->memory.tid);
    /* The newest first, since they are the likeliest to end soon. */
    for (size_t i = stale.count; i-- > 0;) {
        (is_first ? read_task : read_again)(table, stale.items[i]);
        table_watch(table, stale.items[i]);
    }
    vector_for_each (task, &table->tasks)
        link_task(table, *task);
    table_check_watched(table);
}

/* What is still changing is left for the next round, and so is what hangs on it. */
static void settle(struct task_table *table, uint64_t first_pass)
{
    page_cache_reset(&table->reader.objects->memory, table->reader.objects->memory.tid);
    vector_for_each (item, &table->tasks) {
        struct task *task = *item;
        if (task->state != TASK_ENDED && task->read_in >= first_pass) {
            table->has_had_asyncio_tasks |= !task->is_greenlet;
            python_frames_identify(table->namer, &task->frames);
        }
        if (task->parent && task->linked_in == table->round &&
            (task->is_stale || task->parent->is_stale)) {
            table_make_stale(table, task);
            set_parent(table, task, NULL);
        }
    }
}

void table_read_stale(struct task_table *table)
{
    uint64_t first_pass = table->passes;
    for (int i = 0; i < ATTEMPTS && table->pending.count; i++)
        attempt_reading(table, i == 0);
    settle(table, first_pass);
}
