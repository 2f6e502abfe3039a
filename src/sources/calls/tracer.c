/*
 * The stackwell process's half of `stackwell trace`. The other half is agent/calls in each target.
 */
#include "abi/calls_machine.h"
#include "base/system.h"
#include "process/cpu_time.h"
#include "sources/calls/attachments.h"
#include "sources/calls/traced_process.h"
#include "sources/source_set.h"
#include "sources/target/preload.h"

#define DRAIN_INTERVAL (5 * MILLISECOND)
/* A process in a sandbox cannot wake us, and one question is usually followed by more. */
#define QUESTION_INTERVAL (MILLISECOND / 5)
#define CHECK_TIME_PER_THREAD (MILLISECOND / 5)
#define ABSENCE_MIN (250 * MILLISECOND)
#define SCAN_INTERVAL (200 * MILLISECOND)
/* A process that uses less CPU time in a region, as a helper of multiprocessing does, is not
 * missed. */
#define IDLE_TIME_MAX (250 * MILLISECOND)
/* A thread's mark that it is taking a time can reach us this much later than it took it. */
#define STAMP_DELAY_NANOSECONDS 5000

/* How long the rings may be left alone while events are passed on. */
#define SLICE (MILLISECOND / 2)
#define BURST_PAUSE (20 * MILLISECOND)

enum {
    BURST_SIZE = 32 << 10, /* of what one drain adds to the backlog */
    BACKLOG_SIZE_MAX = 256 << 20,
};

struct tracer {
    struct source source;
    const struct source_request *request;
    struct agent_socket server;
    struct trace trace;
    VECTOR(struct traced_process *) processes;
    attachment_list attachments;
    struct merge merge;
    size_t hooked_count;
    struct id_list suspects;             /* those that the latest scan has found without hooks */
    VECTOR(struct task_status) unhooked; /* those that ran without, and have not said hello since */
    uint64_t started_at, next_thread_check, next_scan, next_sums;
    struct map first_cpu_times;  /* in a region: of the processes without hooks, plus one, by pid */
    uint64_t time_before_region; /* the CPU time of the processes that have joined it late */
    uint64_t reaped_before;      /* reaped_cpu_time() at the start */
    uint64_t burst_until;        /* in ticks */
};

static struct tracer *from_source(struct source *source)
{
    return CONTAINER_OF(source, struct tracer, source);
}

static bool is_attaching(const struct source_request *request)
{
    return request->target->kind == TARGET_PROCESSES;
}

static const char *target_title(const struct source_request *request)
{
    return request->command        ? request->command[0]
           : is_attaching(request) ? "the process"
                                   : "the region";
}

static bool check_target(const struct source_request *request, struct error *error)
{
    const char *name = target_title(request);
#ifdef CALLS_UNSUPPORTED
    return fail(error, "Use `stackwell record` here.",
                "cannot trace %s: there are no call hooks on 32-bit ARM", name);
#endif
    static const struct preload_remedies remedies = {
        .if_static = "Link it without -static, or sample it with `stackwell record`.",
        .if_foreign = "Use a build of Stackwell for that architecture.",
        .if_privileged = "Run it as that user: sudo stackwell trace --as-root -- COMMAND",
    };
    return !request->command || preload_check(name, "the hooks", &remedies, error);
}

static bool invite_command(struct tracer *self, struct error *error)
{
    struct buffer *variables = &self->request->set->variables;
    if (!preload_add(variables, CALLS_LIBRARY, error))
        return false;
    preload_invite(variables, CALLS_VARIABLE, &self->server.invitation);
    buffer_add_string(variables, CALLS_ONLY_VARIABLE "=");
    vector_for_each (pattern, &self->request->tracing.only)
        buffer_printf(variables, "%s\n", *pattern);
    buffer_add_byte(variables, '\0');
    for (size_t i = 0; runtimes[i]; i++)
        if (runtimes[i]->tracing && runtimes[i]->tracing->add_variables)
            runtimes[i]->tracing->add_variables(variables);
    return true;
}

static void close_tracer(struct source *source)
{
    struct tracer *self = from_source(source);
    vector_for_each (process, &self->processes)
        traced_process_free(*process);
    vector_free(&self->processes);
    attachments_free(&self->attachments);
    merge_free(&self->merge);
    map_free(&self->trace.callers_at_sites);
    for (size_t i = 0; i < OMISSION_COUNT; i++)
        buffer_free(&self->trace.omitted[i].names);
    agent_socket_close(&self->server);
    id_list_free(&self->suspects);
    vector_free(&self->unhooked);
    map_free(&self->first_cpu_times);
    free(self);
}

static struct source *open_tracer(const struct source_request *request, struct error *error)
{
    if (!check_target(request, error))
        return NULL;
    const struct tracing *tracing = &request->tracing;
    enum calls_mode mode = tracing->timeline || tracing->listener ? CALLS_TIMELINE : CALLS_SUMMED;
    struct tracer *self = allocate(1, sizeof *self);
    raise_descriptor_limit();
    self->request = request;
    struct event_type type = {
        .name = TYPE_NAME_TRACED, .unit = UNIT_NANOSECONDS, .attributes = TYPE_COUNTED};
    self->trace = (struct trace){.profile = request->profile,
                                 .tracing = tracing,
                                 .mode = mode,
                                 .is_region = request->target->kind == TARGET_CALLER,
                                 .is_attached = is_attaching(request),
                                 .type = profile_add_type(request->profile, &type)};
    call_clock_init(&self->trace.clock);
    bool opened = agent_socket_open(&self->server, mode, calls_memory_size(mode), error);
    /* A process that we have only attached to has others waiting for it. */
    if (tracing->listener && request->command)
        self->server.invitation.permitted |= CALLS_MAY_WAIT_LONG;
    self->source = (struct source){
        .kind = &call_tracer,
        .descriptor = self->server.descriptor,
        .drain_interval = DRAIN_INTERVAL,
        .unwalked_note =
            "The interpreter's own code has hooks too. --only-module leaves it out of a report.",
    };
    request->set->invitations.calls = self->server.invitation;
    if (opened && (!request->command || invite_command(self, error)))
        return &self->source;
    close_tracer(&self->source);
    return NULL;
}

/* Of our children that were waited for, and of all that those have waited for in turn. */
static uint64_t reaped_cpu_time(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    return (uint64_t)cpu_time_of_usage(&usage).total;
}

static struct traced_process *process_with_pid(const struct tracer *self, int32_t pid)
{
    vector_for_each (process, &self->processes)
        if ((*process)->agent.pid == pid && !(*process)->ended_at)
            return *process;
    return NULL;
}

static uint64_t ticks_of(const struct tracer *self, uint64_t nanoseconds)
{
    return (uint64_t)((double)nanoseconds / self->trace.clock.tick_length);
}

static void look_at_processes(struct tracer *self)
{
    struct trace *trace = &self->trace;
    uint64_t complete = trace->clock.now;
    if (trace->mode == CALLS_TIMELINE) {
        complete -= ticks_of(self, STAMP_DELAY_NANOSECONDS);
        vector_for_each (process, &self->processes)
            complete = min_u64(complete, traced_process_horizon(*process));
    }
    trace->complete_until = max_u64(trace->complete_until, complete);
    self->merge.queues.count = 0;
    vector_for_each (process, &self->processes) {
        call_reader_look(*process);
        vector_for_each (thread, &(*process)->threads)
            if ((*thread)->has_next)
                vector_push(&self->merge.queues, &(*thread)->queue);
    }
}

static uint64_t earliest_event(const struct tracer *self)
{
    uint64_t earliest = self->trace.complete_until;
    uint64_t time;
    vector_for_each (queue, &self->merge.queues)
        if ((*queue)->peek(*queue, &time))
            earliest = min_u64(earliest, time);
    return earliest;
}

/*
 * A program can make calls several times as fast as we can write them. To wait for us would stretch
 * its timeline, so during a burst we only empty its rings, for as long as there is memory.
 */
static void drain_timelines(struct tracer *self, bool must_catch_up)
{
    struct trace *trace = &self->trace;
    size_t size_before = trace->backlog_size;
    look_at_processes(self);
    if (trace->backlog_size - size_before > BURST_SIZE)
        self->burst_until = trace->clock.now + ticks_of(self, BURST_PAUSE);
    bool is_burst = trace->clock.now < self->burst_until;
    trace->has_slowed_program |= trace->backlog_size > BACKLOG_SIZE_MAX;
    uint64_t deadline = must_catch_up ? UINT64_MAX
                        : is_burst    ? 0
                                      : cycle_counter() + ticks_of(self, SLICE);
    while (trace->horizon < trace->complete_until &&
           (cycle_counter() < deadline || trace->backlog_size > BACKLOG_SIZE_MAX)) {
        uint64_t start = max_u64(trace->horizon, earliest_event(self));
        trace->horizon = min_u64(start + ticks_of(self, SLICE / 4), trace->complete_until);
        merge_drain(&self->merge, trace->horizon);
    }
    bool is_behind = trace->horizon < trace->complete_until;
    self->source.drain_interval = is_behind && !is_burst ? 0 : DRAIN_INTERVAL;
}

/* One that has ended waits until the others' timelines have come as far as its own. */
static void serve_processes(struct tracer *self, bool drops_all_ended)
{
    size_t kept = 0;
    vector_for_each (entry, &self->processes) {
        struct traced_process *process = *entry;
        if (process->ended_at && (drops_all_ended || process->ended_at <= self->trace.horizon)) {
            traced_process_free(process);
            continue;
        }
        traced_process_serve(process);
        self->processes.items[kept++] = process;
    }
    self->processes.count = kept;
    struct call_listener *listener = self->request->tracing.listener;
    if (listener)
        listener->pause(listener);
}

static void forget_unhooked(struct tracer *self, int32_t pid)
{
    for (size_t i = self->unhooked.count; i-- > 0;)
        if (self->unhooked.items[i].pid == pid)
            self->unhooked.items[i] = self->unhooked.items[--self->unhooked.count];
}

/* What the earlier program of the same process has left is read first, with its own mappings. */
static void admit(struct tracer *self, const struct agent_arrival *arrival)
{
    struct traced_process *earlier = process_with_pid(self, arrival->pid);
    if (earlier) {
        earlier->cpu_time = 0;
        call_clock_update(&self->trace.clock);
        traced_process_end_now(earlier);
        drain_timelines(self, true);
        serve_processes(self, true);
    }
    vector_push(&self->processes, traced_process_new(&self->trace, arrival));
    struct traced_process *process = *vector_last(&self->processes);
    if (arrival->hello.origin == AGENT_FROM_START && traced_process_read_cpu_time(process))
        self->time_before_region += process->cpu_time;
    self->hooked_count++;
    forget_unhooked(self, arrival->pid);
    vector_for_each (pid, &self->suspects.ids)
        *pid = *pid == arrival->pid ? 0 : *pid;
}

static bool attach(struct tracer *self, struct error *error)
{
    self->next_scan = UINT64_MAX;
    if (!attachments_open(&self->attachments, self->request, &self->server, error))
        return false;
    vector_for_each (attachment, &self->attachments) {
        admit(self, &attachment->arrival);
        attachment->arrival.memory = NULL;
        call_frames_introduce(*vector_last(&self->processes));
    }
    return true;
}

static bool start(struct source *source, struct resolver *resolver, struct error *error)
{
    struct tracer *self = from_source(source);
    self->trace.resolver = resolver;
    if (self->trace.is_attached && !attach(self, error))
        return false;
    self->started_at = kernel_clock();
    self->next_sums = self->started_at + SECOND;
    self->reaped_before = reaped_cpu_time();
    return true;
}

/*
 * A forked child says hello only at its first call, and until then has its parent's memory. One
 * whose mappings are hidden from us gets the benefit of the doubt if it has said hello.
 */
static bool has_hooks(int32_t pid, struct traced_process *process)
{
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    int32_t tid = procfs_live_thread(pid);
    if (!tid || !procfs_read_mappings(pid, tid, &list))
        return !tid || process;
    /* It is ending, and a large process takes long to give its memory back. */
    if (!list.text.size)
        return true;
    vector_for_each (mapping, &list.mappings) {
        const struct runtime *runtime = process ? runtime_mapped_by(mapping->path) : NULL;
        if (runtime && runtime->tracing)
            process->memory->facts |= runtime->tracing->seen_fact;
    }
    return memmem(list.text.bytes, list.text.size, CALLS_MEMORY_NAME, strlen(CALLS_MEMORY_NAME));
}

/* A region has no way into the programs that it starts, and into workers that are older. */
static bool is_missed(struct tracer *self, int32_t pid)
{
    uint64_t time;
    if (!self->trace.is_region || !cpu_time_of_process(pid, &time))
        return !self->trace.is_region;
    union map_value *first = map_insert(&self->first_cpu_times, (uint32_t)pid);
    first->number = first->number ?: time + 1;
    return time > first->number + IDLE_TIME_MAX;
}

/*
 * Any program lacks the hooks while it is being loaded, so one counts only when two scans in a row
 * have found it without. One that had the hooks and has lost them has become another program.
 */
static void find_unhooked(struct tracer *self)
{
    CLEANUP(id_list_free) struct id_list pids = {0};
    target_list_processes(self->request->target, &pids);
    CLEANUP(id_list_free) struct id_list before = self->suspects;
    self->suspects = (struct id_list){0};
    vector_for_each (pid, &pids.ids) {
        struct traced_process *process = process_with_pid(self, *pid);
        struct task_status status;
        if (has_hooks(*pid, process) || !procfs_read_status(*pid, &status) || status.is_zombie)
            continue;
        vector_push(&self->suspects.ids, *pid);
        if (!id_list_contains(&before, *pid))
            continue;
        forget_unhooked(self, *pid);
        if (is_missed(self, *pid))
            vector_push(&self->unhooked, status);
        if (process)
            traced_process_end_now(process);
    }
}

static void keep_schedule(struct tracer *self, uint64_t time)
{
    if (time >= self->next_thread_check) {
        self->next_thread_check = time + DRAIN_INTERVAL / 2;
        vector_for_each (process, &self->processes)
            self->next_thread_check +=
                traced_process_check_threads(*process) * CHECK_TIME_PER_THREAD;
    }
    if (time >= self->next_scan) {
        find_unhooked(self);
        self->next_scan = time + SCAN_INTERVAL;
    }
    /* Ever more rarely, so that a recording that is cut has most, and a whole one stays small. */
    if (time >= self->next_sums) {
        vector_for_each (process, &self->processes)
            vector_for_each (thread, &(*process)->threads)
                thread_reader_sum(*thread);
        self->next_sums = time + (time - self->started_at);
    }
}

static void update(struct source *source, uint64_t time)
{
    struct tracer *self = from_source(source);
    /* An answer is an event in the timeline too, and can be that ended threads have been taken. */
    bool must_catch_up = self->request->tracing.listener || !self->request->tracing.timeline;
    bool has_questions = false;
    vector_for_each (process, &self->processes)
        has_questions |= traced_process_listen(*process);
    /* A process that says hello after this has no call from before. */
    uint64_t before = self->trace.clock.now;
    call_clock_update(&self->trace.clock);
    self->trace.was_away = self->trace.clock.now - before > ticks_of(self, ABSENCE_MIN);
    for (struct agent_arrival arrival; agent_socket_admit(&self->server, &arrival);)
        admit(self, &arrival);
    drain_timelines(self, must_catch_up || has_questions);
    if (has_questions)
        source->drain_interval = min_u64(source->drain_interval, QUESTION_INTERVAL);
    serve_processes(self, false);
    keep_schedule(self, time);
}

static void stop(struct source *source)
{
    struct tracer *self = from_source(source);
    self->next_scan = self->next_thread_check = UINT64_MAX;
    if (!attachments_leave(&self->attachments))
        profile_add_note(self->trace.profile,
                         "A process did not answer at the end. It takes the hooks out by itself "
                         "as soon as it runs again.");
    update(source, kernel_clock());
    call_clock_update(&self->trace.clock);
    uint64_t cpu_time = reaped_cpu_time() - self->reaped_before;
    vector_for_each (process, &self->processes) {
        if ((*process)->ended_at)
            continue;
        if (traced_process_read_cpu_time(*process))
            cpu_time += (*process)->cpu_time;
        traced_process_end_now(*process);
    }
    drain_timelines(self, true);
    serve_processes(self, true);
    struct trace *trace = &self->trace;
    call_ring_pass_on_durations(trace);
    /* One sum lacks the orphans that have ended, and the other each process's last moments. */
    trace->cpu_time = max_u64(cpu_time, trace->cpu_time);
    trace->cpu_time -= min_u64(self->time_before_region, trace->cpu_time);
    if (trace->lost)
        resolver_loss(trace->resolver, &(struct moment){.cpu = CPU_UNKNOWN},
                      &(struct loss){trace->type, trace->lost});
    const char *program = target_title(self->request);
    const char *unhooked = self->hooked_count ? NULL : program;
    if (self->unhooked.count)
        unhooked = self->unhooked.items[0].name;
    trace_notes_add(trace, program, unhooked);
}

/*
 * Its timelines are in ticks and may be far behind, so they have a merge of their own. Its call
 * trees hold the ids of their stacks.
 */
const struct source_kind call_tracer = {
    .name = "trace",
    .gives = GIVES_CALLS | GIVES_PROCESSES,
    .open = open_tracer,
    .close = close_tracer,
    .start = start,
    .update = update,
    .stop = stop,
    .prevents_renewal = true,
};
