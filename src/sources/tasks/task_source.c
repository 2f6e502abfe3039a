/*
 * The source of the event `tasks`: in rounds, it finds where each asyncio task or greenlet stands.
 *
 * A task's stack goes on from that of the task that awaits it. While it has such children, they
 * stand for it, so that its total is not counted twice.
 */
#include "base/hash.h"
#include "base/system.h"
#include "profile/gap.h"
#include "profile/labels.h"
#include "sources/ptrace/stop/on_cpu.h"
#include "sources/source_set.h"
#include "sources/tasks/task_table.h"

#define DEFAULT_PERIOD (SECOND / 99)
#define SHORTEST_PERIOD MILLISECOND
#define FLUSH_INTERVAL (100 * MILLISECOND)
#define FLUSH_INTERVAL_PER_TASK MILLISECOND
#define FLUSH_INTERVAL_MAX (4 * SECOND)
#define REST_MAX (250 * MILLISECOND)

enum {
    /* Rounds are at least this many times as far apart as they take; the second with -F. */
    ROUND_PACE = 25,
    CHOSEN_ROUND_PACE = 4,
    /* A service makes tasks without end, and each name takes memory. */
    NAMES_MAX = 20000,
};

struct task_source {
    struct source source;
    const struct source_request *request;
    struct resolver *resolver;
    struct process_listener listener;
    struct frame_namer *namer;
    struct map tables; /* by pid */
    struct map names;  /* the hashes of those that have been used */
    type_id type;      /* TYPE_UNKNOWN until there is a task */
    uint64_t period;
    uint64_t previous_round, previous_cost, earliest_round, next_round, next_flush;
};

static struct task_source *from_source(struct source *source)
{
    return CONTAINER_OF(source, struct task_source, source);
}

static void emit(struct task_source *self, const struct task_table *table,
                 struct task_account *account, uint64_t until)
{
    if (!account->since || until <= account->since)
        return;
    if (self->type == TYPE_UNKNOWN)
        self->type = profile_add_type(self->request->profile,
                                      &(struct event_type){.name = TYPE_NAME_TASKS,
                                                           .unit = UNIT_NANOSECONDS,
                                                           .period = self->period,
                                                           .attributes = TYPE_WALL_TIME});
    struct moment moment = {until, table->reader.pid, account->tid, CPU_UNKNOWN};
    struct event event = {.kind = EVENT_SAMPLE,
                          .thread = resolver_known_thread(self->resolver, &moment),
                          .cpu = CPU_UNKNOWN,
                          .labels = account->labels,
                          .time = until,
                          .sample = {.type = self->type,
                                     .stack = account->stack,
                                     .weight = until - account->since,
                                     .state = wait_state(account->wait)}};
    resolver_pass_on(self->resolver, &event);
    account->since = until;
}

/* Past the limit, "Task-12345" becomes "Task-*". */
static const char *label_value(struct task_source *self, struct task *task)
{
    struct profile *profile = self->request->profile;
    const char *name = buffer_text(&task->name);
    uint64_t hash = hash_bytes(name, task->name.size);
    if (self->names.count < NAMES_MAX)
        map_insert(&self->names, hash);
    if (map_find(&self->names, hash))
        return profile_intern(profile, name);
    profile_add_note(profile, "After %d names of tasks, new ones end in * from their first digit.",
                     NAMES_MAX);
    AUTO_FREE char *stem = format_string("%.*s*", (int)strcspn(name, "0123456789"), name);
    return profile_intern(profile, strpbrk(name, "0123456789") ? stem : name);
}

static struct task_account place(struct task_source *self, struct task_table *table,
                                 struct task *task)
{
    struct profile *profile = self->request->profile;
    struct task *line[TASK_DEPTH_MAX];
    struct sample_label labels[TASK_DEPTH_MAX];
    size_t count = 0;
    struct task *next = task;
    do {
        labels[count] = (struct sample_label){count ? LABEL_AWAITED_BY : LABEL_TASK,
                                              label_value(self, next), "", false};
        line[count++] = next;
    } while ((next = next->parent) && count < TASK_DEPTH_MAX);
    stack_id stack = next ? resolver_gap(self->resolver, GAP_TOO_MANY_FRAMES) : 0;
    for (size_t i = count; i-- > 0;)
        stack = task_table_add_frames(table, line[i], profile, stack);
    return (struct task_account){.stack = task->wait ? profile_add_wait(profile, stack, task->wait)
                                                     : stack,
                                 .labels = profile_add_label_set(profile, labels, count),
                                 .tid = task_reader_tid(&table->reader, task->thread_state),
                                 .wait = task->wait};
}

/* `moment` is the best guess of when the changes were: halfway between two rounds. */
static void account_changes(struct task_source *self, struct task_table *table, uint64_t moment)
{
    vector_for_each (item, &table->tasks) {
        struct task *task = *item;
        bool counts = task->state != TASK_ENDED && !task->child_count;
        bool has_changed = counts != (task->account.since != 0);
        bool is_sure = true;
        int depth = 0;
        for (const struct task *next = task; next && depth++ < TASK_DEPTH_MAX;
             next = next->parent) {
            has_changed |= counts && next->changed_in == table->round;
            is_sure &= !next->is_stale;
        }
        if (!has_changed || !is_sure)
            continue;
        uint64_t since = max_u64(moment, task->account.since);
        emit(self, table, &task->account, moment);
        task->account = counts ? place(self, table, task) : (struct task_account){0};
        task->account.since = counts ? since : 0;
    }
}

/* Gives the number of tasks. */
static size_t flush(struct task_source *self, const struct task_table *table, uint64_t until)
{
    vector_for_each (task, &table->tasks)
        emit(self, table, &(*task)->account, until);
    return table->tasks.count;
}

static void make_round(struct task_source *self, uint64_t time)
{
    uint64_t moment = self->previous_round ? time - (time - self->previous_round) / 2 : time;
    bool flushes = time >= self->next_flush;
    bool has_expired = false;
    size_t count = 0;
    map_for_each (entry, &self->tables) {
        struct task_table *table = entry->value.pointer;
        has_expired |= task_table_update(table, time);
        if (table->has_changed)
            account_changes(self, table, table->round > 1 ? moment : time);
        count += flushes ? flush(self, table, time) : 0;
    }
    if (has_expired)
        map_for_each (entry, &self->tables)
            task_table_start_over(entry->value.pointer);
    if (flushes)
        self->next_flush =
            time + min_u64(FLUSH_INTERVAL + count * FLUSH_INTERVAL_PER_TASK, FLUSH_INTERVAL_MAX);
    self->previous_round = time;
}

/* A poller wakes the recorder about as often as we need, and waking costs more than a round. */
static bool is_woken_by_another(const struct task_source *self, uint64_t within)
{
    vector_for_each (source, &self->request->set->sources)
        if (*source != &self->source && (*source)->drain_interval <= within)
            return true;
    return false;
}

static void tasks_update(struct source *source, uint64_t time)
{
    struct task_source *self = from_source(source);
    if (self->tables.count && time >= self->earliest_round) {
        uint64_t start = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
        make_round(self, time);
        /* A single long round, as when all tasks are first read, is forgiven. */
        uint64_t cost = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
        uint64_t pace = self->request->frequency_given ? CHOSEN_ROUND_PACE : ROUND_PACE;
        uint64_t rest = min_u64(pace * min_u64(cost, self->previous_cost), REST_MAX);
        self->previous_cost = cost;
        self->earliest_round = time + max_u64(rest, self->period / 2);
        /* Unevenly, so as not to fall into step with the target. */
        self->next_round = time + max_u64(rest, self->period * 3 / 4) +
                           hash_mix(time, self->period) % (self->period / 2);
    }
    uint64_t left = self->next_round - min_u64(self->next_round, kernel_clock());
    source->drain_interval =
        !self->tables.count || is_woken_by_another(self, left + self->period / 2) ? UINT64_MAX
                                                                                  : left;
}

static void remove_process(struct process_listener *listener, int32_t pid)
{
    struct task_source *self = CONTAINER_OF(listener, struct task_source, listener);
    struct task_table *table = map_pointer(&self->tables, (uint32_t)pid);
    if (!table)
        return;
    flush(self, table, self->previous_round);
    task_table_free(table);
    map_remove(&self->tables, (uint32_t)pid);
}

static void update_process(struct process_listener *listener, int32_t pid,
                           struct known_interpreter interpreter)
{
    struct task_source *self = CONTAINER_OF(listener, struct task_source, listener);
    struct task_table *table = map_pointer(&self->tables, (uint32_t)pid);
    if (table && table->reader.objects->runtime == known_python_of(interpreter).process.runtime)
        return;
    remove_process(listener, pid);
    table = task_table_new(pid, interpreter, self->namer);
    if (!table)
        return;
    /* A round that has to wait until the target blocks would never meet a task running. */
    own_scheduling_hurry();
    map_insert(&self->tables, (uint32_t)pid)->pointer = table;
}

static bool tasks_start(struct source *source, struct resolver *resolver, struct error *error)
{
    (void)error;
    struct task_source *self = from_source(source);
    self->resolver = resolver;
    resolver_add_listener(resolver, &self->listener);
    CLEANUP(id_list_free) struct id_list pids = {0};
    resolver_list_processes(resolver, &pids);
    vector_for_each (pid, &pids.ids)
        update_process(&self->listener, *pid, resolver_interpreter(resolver, *pid));
    source->drain_interval = self->tables.count ? 0 : UINT64_MAX;
    return true;
}

static void tasks_flush(struct source *source, uint64_t time)
{
    struct task_source *self = from_source(source);
    map_for_each (entry, &self->tables)
        flush(self, entry->value.pointer, time);
}

static void tasks_stop(struct source *source)
{
    struct task_source *self = from_source(source);
    self->next_flush = 0;
    make_round(self, kernel_clock());
}

static void tasks_keep_stacks(struct source *source, struct renewal *renewal)
{
    struct task_source *self = from_source(source);
    python_codes_forget_frames(frame_namer_codes(self->namer));
    map_free(&self->names);
    map_for_each (entry, &self->tables) {
        vector_for_each (task, &((struct task_table *)entry->value.pointer)->tasks) {
            struct task_account *account = &(*task)->account;
            const struct label_set *set = &renewal->old->label_sets.items[account->labels];
            account->labels =
                profile_add_label_set(self->request->profile, set->labels, set->count);
            renewal_keep_stack(renewal, &account->stack);
        }
    }
}

static struct source *tasks_open(const struct source_request *request, struct error *error)
{
    (void)error;
    struct task_source *self = allocate(1, sizeof *self);
    uint64_t chosen = max_u64(events_wall(request->events)->period, SHORTEST_PERIOD);
    *self = (struct task_source){.source = {.kind = &task_source, .descriptor = -1},
                                 .request = request,
                                 .listener = {.update = update_process, .remove = remove_process},
                                 .namer = frame_namer_new(),
                                 .type = TYPE_UNKNOWN,
                                 .period = request->frequency_given ? chosen : DEFAULT_PERIOD};
    return &self->source;
}

static void tasks_close(struct source *source)
{
    struct task_source *self = from_source(source);
    map_for_each (entry, &self->tables)
        task_table_free(entry->value.pointer);
    map_free(&self->tables);
    map_free(&self->names);
    frame_namer_free(self->namer);
    free(self);
}

const struct source_kind task_source = {
    .name = "tasks",
    .gives = GIVES_TASKS,
    .open = tasks_open,
    .close = tasks_close,
    .start = tasks_start,
    .update = tasks_update,
    .flush = tasks_flush,
    .stop = tasks_stop,
    .keep_stacks = tasks_keep_stacks,
};
