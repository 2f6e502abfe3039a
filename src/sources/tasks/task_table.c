#include "sources/tasks/task_table.h"

#include "base/system.h"
#include "process/cpu_time.h"
#include "profile/gap.h"

#define COOLING_INTERVAL (300 * MILLISECOND)
#define LOOP_CHECK_INTERVAL_PER_THREAD (2 * MILLISECOND)
#define IMPORT_CHECK_INTERVAL_PER_MODULE (MILLISECOND / 25)
/* How often all that is otherwise kept up by its changes is read anew. */
#define CENSUS_INTERVAL SECOND
#define CENSUS_INTERVAL_PER_TASK (MILLISECOND / 2)

enum {
    ATTEMPTS = 3,
    /* Each round checks all witnesses of this many cold tasks, and of one in so many more. */
    COLD_CHECKS = 8,
    COLD_CHECK_DIVISOR = 256,
    /* The older a copy of a page is, the likelier it is to give a torn reading. */
    PAGES_AT_ONE_MOMENT = 24,
    FIRST_SWEEP_EFFORT = 65536,
    SWEEP_EFFORT = 128,
};

struct task_table *task_table_new(int32_t pid, struct known_interpreter interpreter,
                                  struct frame_namer *namer)
{
    struct python_objects *objects = python_objects_new(procfs_live_thread(pid), interpreter);
    if (!objects)
        return NULL;
    struct task_table *table = allocate(1, sizeof *table);
    table->reader = (struct task_reader){objects, pid, known_python_of(interpreter), {0}};
    table->namer = namer;
    return table;
}

static void task_free(struct task *task)
{
    task_free_reading(task);
    free(task);
}

void task_table_free(struct task_table *table)
{
    if (!table)
        return;
    vector_for_each (task, &table->tasks)
        task_free(*task);
    vector_free(&table->tasks);
    vector_free(&table->pending);
    map_free(&table->by_address);
    map_free(&table->by_awaited);
    memory_watch_free(&table->cold);
    memory_watch_free(&table->warm);
    memory_watch_free(&table->threads);
    asyncio_free(&table->asyncio);
    greenlets_free(&table->greenlets);
    map_free(&table->reader.tids);
    python_objects_free(table->reader.objects);
    free(table);
}

static void make_stale(struct task_table *table, struct task *task)
{
    if (!task->is_stale)
        vector_push(&table->pending, task);
    task->is_stale = true;
    task->is_cold = false;
}

void task_table_start_over(struct task_table *table)
{
    vector_for_each (task, &table->tasks)
        make_stale(table, *task);
}

static void on_change(void *context, uint64_t address)
{
    struct task *task = map_pointer(&((struct task_table *)context)->by_address, address);
    if (task)
        make_stale(context, task);
}

/* The watch still has the old sentinels of tasks that have warmed up since it was made. */
static void on_cold_change(void *context, uint64_t address)
{
    struct task *task = map_pointer(&((struct task_table *)context)->by_address, address);
    if (task && task->is_cold)
        make_stale(context, task);
}

static struct task *find_or_add(struct task_table *table, uint64_t address)
{
    struct task *task = map_find_or_add(&table->by_address, address, sizeof *task);
    if (!task->address) {
        task->address = address;
        vector_push(&table->tasks, task);
        make_stale(table, task);
    }
    return task;
}

static void on_listed(void *context, uint64_t address, int change)
{
    if (address)
        find_or_add(context, address)->listings += change;
}

static bool on_met(void *context, uint64_t address)
{
    struct task_table *table = context;
    return find_or_add(table, address)->is_cold && !table->walks_whole_lists;
}

static void on_greenlet(void *context, uint64_t address)
{
    find_or_add(context, address)->is_greenlet = true;
}

static void watch(struct task_table *table, struct task *task)
{
    if (task->watched_in != table->passes)
        memory_watch_add(&table->warm, task->witnesses.items, task->witnesses.count);
    task->watched_in = table->passes;
}

static void check_watched(struct task_table *table)
{
    memory_watch_check(&table->warm, table->reader.objects->memory.tid, on_change, table);
    memory_watch_clear(&table->warm);
    table->passes++;
}

/* The next one may get its address and its entry in the set, or a greenlet may yet start. */
static bool may_come_back(const struct task *task)
{
    return task->listings > 0 || task->loop || (task->is_greenlet && task->witnesses.count);
}

/* Frees those that are gone, and gives the others to one watch or the other. */
static void sort_out(struct task_table *table)
{
    bool cools = table->now >= table->next_cooling;
    bool has_cooled = false;
    size_t kept = 0;
    vector_for_each (item, &table->tasks) {
        struct task *task = *item;
        if (task->state == TASK_ENDED && !task->is_stale && !may_come_back(task)) {
            map_remove(&table->by_address, task->address);
            task_free(task);
            continue;
        }
        table->tasks.items[kept++] = task;
        if (task->state == TASK_RUNNING || (!task->is_cold && !task->witnesses.count))
            make_stale(table, task);
        if (task->is_cold || task->is_stale)
            continue;
        watch(table, task);
        task->is_cold = cools && task->wait != WAIT_EVENT_LOOP &&
                        table->now - task->changed_at >= COOLING_INTERVAL;
        has_cooled |= task->is_cold;
    }
    table->tasks.count = kept;
    if (cools)
        table->next_cooling = table->now + COOLING_INTERVAL + kept * CENSUS_INTERVAL_PER_TASK / 4;
    if (!has_cooled)
        return;
    memory_watch_clear(&table->cold);
    vector_for_each (task, &table->tasks)
        if ((*task)->is_cold)
            memory_watch_add(&table->cold, (*task)->witnesses.items,
                             min_u64((*task)->witnesses.count, TASK_SENTINELS));
}

static void set_awaited(struct task_table *table, struct task *task, bool is_present)
{
    for (size_t i = 0; i < COUNT_OF(task->awaited); i++) {
        struct task *known = map_pointer(&table->by_awaited, task->awaited[i]);
        if (is_present && task->awaited[i] && (!known || known->read_in < task->read_in))
            map_insert(&table->by_awaited, task->awaited[i])->pointer = task;
        else if (!is_present && known == task)
            map_remove(&table->by_awaited, task->awaited[i]);
    }
}

static void find_changes(struct task_table *table)
{
    sort_out(table);
    size_t count = table->tasks.count;
    for (size_t i = 0; i < min_u64(count, COLD_CHECKS + count / COLD_CHECK_DIVISOR); i++) {
        struct task *task = table->tasks.items[table->next_checked++ % count];
        watch(table, task);
        /* Another that awaited the same may have held the place, and have left it. */
        set_awaited(table, task, true);
    }
    memory_watch_check(&table->cold, table->reader.objects->memory.tid, on_cold_change, table);
    check_watched(table);
}

static void check_imports(struct task_table *table)
{
    struct python_objects *objects = table->reader.objects;
    if (table->asyncio.registry && (table->has_had_asyncio_tasks || table->greenlets.lists.count))
        return;
    uint64_t count = python_length(objects, python_modules(objects));
    if (count == table->module_count)
        return;
    if (table->now < table->next_import_check) {
        table->has_put_off_checks = true;
        return;
    }
    table->module_count = count;
    table->next_import_check =
        table->now + min_u64(count * IMPORT_CHECK_INTERVAL_PER_MODULE, SECOND);
    if (!table->asyncio.registry)
        asyncio_find(&table->asyncio, &table->reader);
    if (!table->greenlets.lists.count)
        greenlets_find(&table->greenlets, objects);
}

static void find_asyncio_tasks(struct task_table *table)
{
    struct asyncio *asyncio = &table->asyncio;
    struct python_objects *objects = table->reader.objects;
    bool checks_loops = table->now >= table->next_loop_check;
    table->has_put_off_checks |= !checks_loops;
    if (checks_loops && asyncio_find_loops(asyncio, objects)) {
        map_free(&table->reader.tids);
        vector_for_each (task, &table->tasks)
            if ((*task)->loop && (*task)->thread_state != asyncio_thread_of(asyncio, (*task)->loop))
                make_stale(table, *task);
    }
    if (checks_loops)
        table->next_loop_check =
            table->now + asyncio->thread_states.count * LOOP_CHECK_INTERVAL_PER_THREAD;
    if (asyncio->loops.count)
        asyncio_list_tasks(asyncio, objects, checks_loops,
                           &(struct task_listener){on_listed, on_met, table});
}

static void read_task(struct task_table *table, struct task *task)
{
    struct page_cache *memory = &table->reader.objects->memory;
    if (memory->next_slot > PAGES_AT_ONE_MOMENT)
        page_cache_reset(memory, memory->tid);
    set_awaited(table, task, false);
    task->state = TASK_ENDED;
    task->wait = WAIT_NONE;
    task->name.size = task->frames.count = task->goals.count = task->witnesses.count = 0;
    task->loop = task->thread_state = task->awaited[0] = task->awaited[1] = 0;
    /* A library that runs blocking code from asyncio has greenlets within the tasks. */
    if (!task->is_greenlet)
        asyncio_read_task(&table->asyncio, &table->reader, task);
    else if (!table->has_had_asyncio_tasks)
        greenlets_read(&table->greenlets, &table->reader, task);
    vector_for_each (witness, &task->witnesses)
        witness->owner = task->address;
    task->read_in = table->passes;
    task->changed_in = table->round;
    task->changed_at = table->now;
    task->is_stale = false;
    set_awaited(table, task, true);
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

/* Tasks that await each other in a ring would have no root. */
static bool descends_from(const struct task *task, const struct task *ancestor)
{
    for (int depth = 0; task && task != ancestor && depth < TASK_DEPTH_MAX; depth++)
        task = task->parent;
    return task;
}

/*
 * An address may have been used again between the readings of two tasks. So a new link needs both
 * of them verified in one pass, which shows that there was a moment when both readings held.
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
    if (parent && (is_new || task->linked_in == table->round)) {
        watch(table, task);
        watch(table, parent);
    }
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
        make_stale(table, task);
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
        watch(table, stale.items[i]);
    }
    vector_for_each (task, &table->tasks)
        link_task(table, *task);
    check_watched(table);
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
            make_stale(table, task);
            set_parent(table, task, NULL);
        }
    }
}

static void on_thread_change(void *context, uint64_t owner)
{
    (void)owner;
    *(bool *)context = false;
}

/* The CPU time of a thread that has just woken lags by up to a tick, but its frames tell. */
static bool has_stood_still(struct task_table *table)
{
    struct python_objects *objects = table->reader.objects;
    uint64_t before = table->cpu_time;
    bool is_still = cpu_time_of_process(table->reader.pid, &table->cpu_time) &&
                    table->cpu_time == before && !table->pending.count &&
                    !table->has_put_off_checks && task_table_has_found_all(table);
    if (is_still)
        memory_watch_check(&table->threads, objects->memory.tid, on_thread_change, &is_still);
    if (is_still)
        return true;
    python_objects_refresh(objects);
    memory_watch_clear(&table->threads);
    vector_for_each (running, &table->asyncio.loops)
        python_witness(objects, &table->threads.witnesses,
                       running->thread_state + objects->layout.thread_frame);
    table->threads.is_sorted = false;
    return false;
}

bool task_table_update(struct task_table *table, uint64_t now)
{
    table->now = now;
    table->round++;
    table->has_changed = false;
    if (has_stood_still(table))
        return false;
    table->passes++;
    table->has_put_off_checks = false;
    table->walks_whole_lists = now >= table->next_census;
    if (table->walks_whole_lists) {
        table->next_census = now + CENSUS_INTERVAL + table->tasks.count * CENSUS_INTERVAL_PER_TASK;
        map_free(&table->reader.tids);
    }
    check_imports(table);
    find_changes(table);
    if (table->asyncio.registry)
        find_asyncio_tasks(table);
    struct greenlets *greenlets = &table->greenlets;
    if (greenlets->lists.count && !table->has_had_asyncio_tasks && !table->asyncio.loops.count)
        greenlets_search(greenlets, table->reader.objects,
                         greenlets->has_swept_all ? SWEEP_EFFORT : FIRST_SWEEP_EFFORT, on_greenlet,
                         table);
    table->has_changed = table->pending.count;
    if (!table->has_changed)
        return false;
    bool has_expired = frame_namer_restart(table->namer, table->reader.objects);
    uint64_t first_pass = table->passes;
    for (int i = 0; i < ATTEMPTS && table->pending.count; i++)
        attempt_reading(table, i == 0);
    settle(table, first_pass);
    return has_expired;
}

bool task_table_has_found_all(const struct task_table *table)
{
    const struct greenlets *greenlets = &table->greenlets;
    return !greenlets->lists.count || greenlets->has_swept_all || table->has_had_asyncio_tasks ||
           table->asyncio.loops.count;
}

stack_id task_table_add_frames(const struct task_table *table, const struct task *task,
                               struct profile *profile, stack_id stack)
{
    if (!task->frames.count)
        return profile_add_stack(profile, stack, profile_add_gap(profile, GAP_PYTHON_MISSING));
    vector_for_each (frame, &task->frames) {
        frame_id id = python_codes_frame(frame_namer_codes(table->namer), profile, &frame->entry);
        stack =
            profile_add_stack(profile, stack, id ?: profile_add_gap(profile, GAP_PYTHON_MISSING));
    }
    return stack;
}
