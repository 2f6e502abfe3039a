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
    /* Each round checks all witnesses of this many cold tasks, and of one in so many more. */
    COLD_CHECKS = 8,
    COLD_CHECK_DIVISOR = 256,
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

void task_table_start_over(struct task_table *table)
{
    vector_for_each (task, &table->tasks)
        table_make_stale(table, *task);
}

/* The watch still has the old sentinels of tasks that have warmed up since it was made. */
static void on_cold_change(void *context, uint64_t address)
{
    struct task *task = map_pointer(&((struct task_table *)context)->by_address, address);
    if (task && task->is_cold)
        table_make_stale(context, task);
}

static struct task *find_or_add(struct task_table *table, uint64_t address)
{
    struct task *task = map_find_or_add(&table->by_address, address, sizeof *task);
    if (!task->address) {
        task->address = address;
        vector_push(&table->tasks, task);
        table_make_stale(table, task);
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
            table_make_stale(table, task);
        if (task->is_cold || task->is_stale)
            continue;
        table_watch(table, task);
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

static void find_changes(struct task_table *table)
{
    sort_out(table);
    size_t count = table->tasks.count;
    for (size_t i = 0; i < min_u64(count, COLD_CHECKS + count / COLD_CHECK_DIVISOR); i++) {
        struct task *task = table->tasks.items[table->next_checked++ % count];
        table_watch(table, task);
        /* Another that awaited the same may have held the place, and have left it. */
        table_set_awaited(table, task, true);
    }
    memory_watch_check(&table->cold, table->reader.objects->memory.tid, on_cold_change, table);
    table_check_watched(table);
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
                table_make_stale(table, *task);
    }
    if (checks_loops)
        table->next_loop_check =
            table->now + asyncio->thread_states.count * LOOP_CHECK_INTERVAL_PER_THREAD;
    if (asyncio->loops.count)
        asyncio_list_tasks(asyncio, objects, checks_loops,
                           &(struct task_listener){on_listed, on_met, table});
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
    table_read_stale(table);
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
