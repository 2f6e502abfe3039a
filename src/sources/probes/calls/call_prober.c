/* The source that counts and times the calls of functions that were not compiled for it. */
#include "analysis/costs/hook_costs.h"
#include "base/system.h"
#include "profile/gap.h"
#include "sources/probes/calls/callers.h"
#include "sources/probes/calls/notes.h"
#include "sources/probes/code/entry.h"
#include "sources/probes/sources.h"

#include <bpf/bpf.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define TRIAL_TIME (20 * MILLISECOND)
#define TIME_TO_CANCEL (3 * SECOND)
#define REVIEW_INTERVAL (200 * MILLISECOND)
/* For a while after a new caller has turned up, since that may make its function hot. */
#define ALERT_DRAIN_INTERVAL MILLISECOND
#define ALERT_TIME (20 * MILLISECOND)
#define LISTENER_PATIENCE (5 * SECOND)
/* Of one CPU. */
#define HEAVY_SHARE 0.2
#define HOT_SHARE 0.05 /* for the returns of one function */

enum {
    FUNCTIONS_MAX = 4096,
    HEAT_CALLS = 512, /* so many in a row, from known callers, can show a function to be hot */
};

struct probed_calls {
    struct process_calls open;
    struct map entry_points; /* by the address of their probes */
};

/* The probes that have fired since a time. */
struct pace {
    uint64_t since, hits, cost;
};

struct call_prober {
    struct prober prober;
    struct call_planner planner;
    struct process_listener listener;
    struct map processes; /* of struct probed_calls, by pid */
    struct call_sums sums;
    struct caller_finder finder;
    struct probe_totals totals;
    struct pace pace;
    struct map unrecorded; /* the kernel's counts, as last read */
    bool is_counting, has_warned, has_hot_function;
    uint64_t started_at, next_sums, alert_until;
};

static struct call_prober *from_source(struct source *source)
{
    return CONTAINER_OF(source, struct call_prober, prober.source);
}

static void plan_file(struct placement *placement, struct probed_file *file)
{
    struct call_prober *self = CONTAINER_OF(placement, struct call_prober, prober.placement);
    file->plan = call_plan_new(&self->planner, file);
}

static void forget_code(struct probed_calls *process)
{
    map_for_each (entry, &process->entry_points)
        map_free_with_values(&((struct entry_point *)entry->value.pointer)->callers);
    map_free_with_values(&process->entry_points);
}

static void free_process(struct probed_calls *process)
{
    forget_code(process);
    process_calls_free(&process->open);
    free(process);
}

static void free_processes(struct call_prober *self)
{
    map_for_each (entry, &self->processes)
        free_process(entry->value.pointer);
    map_free(&self->processes);
}

static void note_mapping(struct process_listener *listener, int32_t pid, uint64_t time)
{
    (void)time;
    const struct call_prober *self = CONTAINER_OF(listener, struct call_prober, listener);
    struct probed_calls *process = map_pointer(&self->processes, (uint32_t)pid);
    if (process)
        forget_code(process);
}

static void note_end(struct process_listener *listener, int32_t pid)
{
    struct call_prober *self = CONTAINER_OF(listener, struct call_prober, listener);
    struct probed_calls *process = map_pointer(&self->processes, (uint32_t)pid);
    if (process)
        free_process(process);
    map_remove(&self->processes, (uint32_t)pid);
}

/* NULL in a command that has not started yet, and runs our own code. */
static struct entry_point *find_entry_point(struct call_prober *self, struct probed_calls *process,
                                            int32_t pid, uint64_t address)
{
    struct entry_point *entry = map_pointer(&process->entry_points, address);
    if (entry)
        return entry;
    uint64_t bias;
    const struct probed_file *file =
        placement_file_at(&self->prober.placement, pid, address, &bias);
    struct probed_function *function = file ? call_plan_function(file->plan, address - bias) : NULL;
    if (!function)
        return NULL;
    entry = map_find_or_add(&process->entry_points, address, sizeof *entry);
    *entry = (struct entry_point){
        function, bias,
        .frame = resolver_function_frame(self->sums.resolver, pid, function->start + bias)};
    if (self->sums.tracing->listener)
        resolver_await_names(self->sums.resolver, LISTENER_PATIENCE);
    return entry;
}

static void refresh(struct call_prober *self, struct probed_file *file)
{
    struct error error;
    if (!placement_refresh(&self->prober.placement, file, &error))
        prober_note(&self->prober, &error);
}

/* False if it cannot have a probe. */
static bool watch_return_site(struct call_prober *self, int32_t pid, uint64_t return_address,
                              struct known_caller *caller)
{
    struct placement *placement = &self->prober.placement;
    uint64_t bias;
    struct probed_file *file = placement_file_at(placement, pid, return_address, &bias);
    caller->watched_from = UINT64_MAX;
    if (!file)
        return false;
    struct call_plan *plan = file->plan;
    uint64_t address = return_address - bias;
    if (call_plan_watch(&self->planner, plan, address)) {
        refresh(self, file);
        map_find(&plan->return_sites, address)->number = kernel_clock();
    }
    caller->watched_from = map_find(&plan->return_sites, address)->number;
    caller->is_direct = follows_direct_call(code_file_segment(file->code, address), address);
    return caller->watched_from != UINT64_MAX;
}

static struct known_caller *find_caller(struct call_prober *self, struct entry_point *entry,
                                        const struct call_record *record)
{
    struct known_caller *caller =
        map_find_or_add(&entry->callers, record->return_address, sizeof *caller);
    if (caller->frame)
        return caller;
    self->alert_until = record->time + ALERT_TIME;
    entry->function->recent_calls = entry->function->recent_since = 0;
    caller->frame = find_direct_caller(&self->finder, entry, record);
    if (entry->function->needs_return_sites)
        watch_return_site(self, record->pid, record->return_address, caller);
    return caller;
}

/* Those of its open calls, and of all its calls so far. False if one cannot have a probe. */
static bool watch_return_sites(struct call_prober *self, const struct probed_function *function,
                               int32_t pid, const struct probed_calls *process)
{
    bool are_watched = true;
    map_for_each (point, &process->entry_points) {
        const struct entry_point *entry = point->value.pointer;
        if (entry->function == function)
            map_for_each (caller, &entry->callers) {
                struct known_caller *known = caller->value.pointer;
                are_watched &= watch_return_site(self, pid, caller->key, known);
                /* Until now its returns had probes, so no earlier call has ended unseen. */
                if (!function->may_escape)
                    known->watched_from = 0;
            }
    }
    map_for_each (open, &process->open.by_frame)
        for (const struct open_call *call = open->value.pointer; call && call->frame == open->key;
             call = call->parent)
            if (call->function == function)
                are_watched &=
                    watch_return_site(self, pid, call->return_address, &(struct known_caller){0});
    return are_watched;
}

/* See plan.h. */
static void spare_hot_returns(struct call_prober *self, struct call_plan *plan)
{
    call_plan_watch_callers(&self->planner, plan);
    bool has_dropped = false;
    vector_for_each (function, &plan->functions) {
        if (!function->is_hot || function->keeps_returns || !function->returns.count)
            continue;
        function->needs_return_sites = true;
        map_for_each (entry, &self->processes)
            function->keeps_returns |=
                !watch_return_sites(self, function, (int32_t)entry->key, entry->value.pointer);
        if (!function->keeps_returns)
            function->returns.count = 0;
        has_dropped |= !function->keeps_returns;
    }
    refresh(self, plan->file);
    if (!has_dropped)
        return;
    call_plan_list_returns(plan);
    refresh(self, plan->file);
}

static void review_heat(struct call_prober *self)
{
    for (size_t i = 0; self->has_hot_function && i < self->prober.placement.files.count; i++)
        if (self->prober.placement.files.items[i]->plan)
            spare_hot_returns(self, self->prober.placement.files.items[i]->plan);
    self->has_hot_function = false;
}

static void note_heat(struct call_prober *self, struct probed_function *function, uint64_t time)
{
    if (function->is_hot || !function->returns.count || function->recent_calls++ % HEAT_CALLS)
        return;
    const struct probe_costs *costs = &self->totals.costs;
    uint64_t cost = probe_cost(costs, function->returns.items->cookie.flags);
    double saving = (double)(cost - min_u64(cost, costs->emulated)) * HEAT_CALLS;
    function->is_hot =
        function->recent_since && saving > HOT_SHARE * (double)(time - function->recent_since);
    function->recent_since = time;
    self->has_hot_function |= function->is_hot;
}

static bool is_next_turn(const struct probed_calls *process, const struct entry_point *entry,
                         const struct call_record *record)
{
    const struct open_call *open = open_call_at(&process->open, record->frame);
    return open && open->function == entry->function &&
           open->return_address == record->return_address;
}

static void enter(struct call_prober *self, struct probed_calls *process,
                  const struct call_record *record, const struct call_window *window)
{
    struct entry_point *entry = find_entry_point(self, process, record->pid, record->address);
    if (!entry || (entry->function->is_in_loop && is_next_turn(process, entry, record)))
        return;
    struct known_caller *caller = find_caller(self, entry, record);
    note_heat(self, entry->function, record->time);
    if (!self->is_counting)
        return;
    struct moment moment = {record->time, record->pid, record->tid, CPU_UNKNOWN};
    struct open_call call = {
        .function = entry->function,
        .bias = entry->bias,
        .frame = record->frame,
        .return_address = record->return_address,
        .start = record->time,
        .thread = resolver_known_thread(self->sums.resolver, &moment),
        .tid = record->tid,
        .lost_entries = record->lost_entries,
        .may_have_ended = record->time < caller->watched_from && !caller->is_direct,
    };
    find_place_of_call(&self->finder, &process->open, entry, caller, record, window, &call);
    pairing_enter(&process->open, &self->sums, &call);
}

static void take(struct prober *prober, struct cursor bytes)
{
    struct call_prober *self = from_source(&prober->source);
    const struct call_record *record = cursor_bytes(&bytes, sizeof *record);
    if (!record)
        return;
    uint64_t cost = probe_cost(&self->totals.costs, record->flags);
    self->pace.hits++;
    self->pace.cost += cost;
    self->totals.time += self->is_counting ? cost : 0;
    struct probed_calls *process =
        map_find_or_add(&self->processes, (uint32_t)record->pid, sizeof *process);
    if (record->step == STEP_ENTRY || record->step == STEP_WHOLE_CALL)
        enter(self, process, record, cursor_bytes(&bytes, sizeof(struct call_window)));
    if (record->step != STEP_ENTRY)
        pairing_step(&process->open, &self->sums, record);
}

static void count_unrecorded(struct call_prober *self, const struct lost_call *key, uint64_t count)
{
    int32_t pid = (int32_t)key->pid;
    struct probed_calls *process = map_find_or_add(&self->processes, key->pid, sizeof *process);
    const struct entry_point *entry = find_entry_point(self, process, pid, key->address);
    struct resolver *resolver = self->sums.resolver;
    struct moment moment = {0, pid, pid, CPU_UNKNOWN};
    if (!entry || entry->function->is_in_loop) {
        resolver_loss(resolver, &moment, &(struct loss){self->sums.type, count});
        return;
    }
    call_sums_add(&self->sums, resolver_known_thread(resolver, &moment),
                  profile_add_stack(self->sums.profile, resolver_gap(resolver, GAP_NO_USER_STACK),
                                    entry->frame),
                  count);
    self->totals.unrecorded += count;
}

/* The kernel's counts only grow, since taking one away would race with the program. */
static void read_unrecorded(struct call_prober *self)
{
    int map = self->prober.placement.uprobes.handles.lost_calls;
    struct lost_call key;
    for (const struct lost_call *previous = NULL; bpf_map_get_next_key(map, previous, &key) == 0;
         previous = &key) {
        uint64_t count = 0;
        bpf_map_lookup_elem(map, &key, &count);
        union map_value *counted = map_insert(&self->unrecorded, key.address ^ key.pid << 42);
        if (count > counted->number && self->is_counting)
            count_unrecorded(self, &key, count - counted->number);
        counted->number = max_u64(counted->number, count);
    }
}

/* Warns once if the probes have cost much since the last review. */
static bool review_pace(struct call_prober *self, uint64_t time)
{
    struct pace pace = self->pace;
    self->pace = (struct pace){.since = time};
    double elapsed = (double)(time - pace.since);
    double share = (double)pace.cost / elapsed;
    if (self->has_warned || share < HEAVY_SHARE)
        return false;
    print_slowdown(share, (double)pace.hits * SECOND / elapsed);
    self->has_warned = true;
    return true;
}

static bool is_cancelled(void)
{
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
           sigismember(&pending, SIGHUP);
}

/* Only probes can tell how often they would fire, so a running process gets them for a moment. */
static bool try_out(struct call_prober *self, struct error *error)
{
    struct prober *prober = &self->prober;
    usleep(TRIAL_TIME / 2000);
    prober_drain(prober);
    review_heat(self);
    prober_drain(prober);
    self->pace = (struct pace){.since = kernel_clock()};
    usleep(TRIAL_TIME / 1000);
    uint64_t end = kernel_clock();
    source_set_merge(prober->request->set, end);
    if (!review_pace(self, end) || !isatty(STDERR_FILENO))
        return true;
    placement_withdraw(&prober->placement);
    fprintf(stderr,
            "stackwell: they are out again, and go back in in %d s unless you press Ctrl-C\n",
            (int)(TIME_TO_CANCEL / SECOND));
    for (end = kernel_clock() + TIME_TO_CANCEL; kernel_clock() < end; usleep(TRIAL_TIME / 1000)) {
        if (is_cancelled())
            return fail(error, NULL, "cancelled");
        prober_drain(prober);
    }
    return prober_place(prober, error);
}

static bool start(struct source *source, struct resolver *resolver, struct error *error)
{
    struct call_prober *self = from_source(source);
    struct prober *prober = &self->prober;
    bool is_running = prober->request->target->kind != TARGET_COMMAND;
    self->sums.resolver = resolver;
    resolver_add_listener(resolver, &self->listener);
    if (!probe_costs_measure(&self->totals.costs, &prober->placement, error) ||
        !prober_start(prober, resolver, error) || !prober_place(prober, error) ||
        (is_running && !try_out(self, error)))
        return false;
    prober_drain(prober);
    read_unrecorded(self);
    self->is_counting = true;
    self->started_at = kernel_clock();
    self->pace = (struct pace){.since = self->started_at};
    self->next_sums = self->started_at + SECOND;
    if (is_running)
        print_start(&prober->placement, &self->totals.costs);
    return true;
}

static void update(struct source *source, uint64_t time)
{
    struct call_prober *self = from_source(source);
    prober_update(&self->prober, self->sums.type, time);
    review_heat(self);
    source->drain_interval = time < self->alert_until ? ALERT_DRAIN_INTERVAL : PROBE_DRAIN_INTERVAL;
    struct call_listener *listener = self->sums.tracing->listener;
    if (listener)
        listener->pause(listener);
    if (time >= self->pace.since + REVIEW_INTERVAL) {
        review_pace(self, time);
        read_unrecorded(self);
    }
    /* Ever more rarely, so that a recording that is cut has most, and a whole one stays small. */
    if (time >= self->next_sums) {
        call_sums_pass_on(&self->sums);
        self->next_sums = time + (time - self->started_at);
    }
}

static void stop(struct source *source)
{
    struct call_prober *self = from_source(source);
    prober_stop(&self->prober, self->sums.type);
    struct call_listener *listener = self->sums.tracing->listener;
    if (listener)
        listener->pause(listener);
    read_unrecorded(self);
    free_processes(self);
    call_sums_pass_on(&self->sums);
    self->totals.has_switched_stacks = self->sums.has_switched_stacks;
    add_probe_notes(&self->prober, &self->planner, &self->totals);
}

static void close_prober(struct source *source)
{
    struct call_prober *self = from_source(source);
    free_processes(self);
    vector_for_each (file, &self->prober.placement.files)
        call_plan_free((*file)->plan);
    prober_close(&self->prober);
    call_planner_free(&self->planner);
    call_sums_free(&self->sums);
    vector_free(&self->finder.frames);
    map_free(&self->unrecorded);
    free(self);
}

static bool has_shadow_stack(const struct target *target)
{
    const char *tunables = getenv("GLIBC_TUNABLES");
    bool has_one = tunables && strstr(tunables, "SHSTK");
    vector_for_each (pid, &target->pids.ids) {
        CLEANUP(buffer_free) struct buffer status = {0};
        procfs_read(*pid, "status", &status);
        const char *features = procfs_value(status.bytes, "\nx86_Thread_features:");
        has_one |= starts_with(features + strspn(features, " \t"), "shstk");
    }
    return has_one;
}

static bool set_up(struct call_prober *self, const struct source_request *request,
                   struct error *error)
{
    struct prober *prober = &self->prober;
    if (!prober_check_rights(error))
        return fail_within(error, "cannot count the calls of native code that has no hooks");
    if (!prober_open(prober, request, (struct bpf_request){.probes_calls = true}, error))
        return false;
    self->planner = (struct call_planner){
        .patterns = &request->tracing.only,
        .landing_flags = has_shadow_stack(request->target) ? LANDING_AVOIDS_CALLS : 0,
        .room = FUNCTIONS_MAX};
    prober_plan(prober);
    return check_plans(&prober->placement, &self->planner, request->target->kind == TARGET_COMMAND,
                       error);
}

static struct source *open_prober(const struct source_request *request, struct error *error)
{
    struct call_prober *self = allocate(1, sizeof *self);
    self->prober.source.kind = &call_prober;
    self->prober.source.unwalked_note = "Probes see only native functions. Python's own are "
                                        "counted by `stackwell trace -- COMMAND`.";
    self->prober.take = take;
    self->prober.placement.plan = plan_file;
    self->listener = (struct process_listener){.remove = note_end, .map = note_mapping};
    self->finder.sums = &self->sums;
    if (!set_up(self, request, error)) {
        close_prober(&self->prober.source);
        return NULL;
    }
    struct event_type type = {
        .name = TYPE_NAME_TRACED, .unit = UNIT_NANOSECONDS, .attributes = TYPE_COUNTED};
    self->sums = (struct call_sums){.profile = request->profile,
                                    .tracing = &request->tracing,
                                    .type = profile_add_type(request->profile, &type)};
    return &self->prober.source;
}

const struct source_kind call_prober = {
    .name = PROBES_NAME,
    .gives = GIVES_CALLS | GIVES_PROCESSES,
    .open = open_prober,
    .close = close_prober,
    .start = start,
    .update = update,
    .stop = stop,
    .prevents_renewal = true,
};
