#include "sources/dotnet/dotnet_source.h"

#include "abi/coreclr.h"
#include "base/system.h"
#include "profile/heap.h"
#include "resolve/late_events.h"
#include "runtimes/dotnet/runtime.h"
#include "sources/dotnet/dotnet_process.h"
#include "sources/source_set.h"

#define USUAL_INTERVAL (100 * MILLISECOND)
/* A runtime is ready for Main about 30 ms after it is mapped, and has to be asked before that. */
#define STARTING_INTERVAL (2 * MILLISECOND)
#define STARTING_TIME (500 * MILLISECOND)
#define FIRST_PATIENCE (2 * SECOND)
/* The rings of a sampler fill meanwhile. */
#define PATIENCE_BESIDE_SAMPLER (300 * MILLISECOND)
#define LAST_PATIENCE (5 * SECOND)

struct dotnet_source {
    struct source source;
    const struct source_request *request;
    struct resolver *resolver;
    unsigned topics, named_topics; /* the second are those of -e */
    bool is_alone;                 /* no other source follows the processes */
    bool has_met_runtime;
    uint64_t started_at;
    struct map processes; /* of struct dotnet_process, by pid */
};

static struct dotnet_source *from_source(struct source *source)
{
    return CONTAINER_OF(source, struct dotnet_source, source);
}

static bool maps_runtime(int32_t pid)
{
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    procfs_read_mappings(pid, procfs_live_thread(pid), &list);
    vector_for_each (mapping, &list.mappings)
        if (coreclr_is_mapped_by(mapping->path))
            return true;
    return false;
}

bool target_is_dotnet(const struct target *target)
{
    vector_for_each (pid, &target->pids.ids)
        if (!maps_runtime(*pid))
            return false;
    return target->kind == TARGET_PROCESSES;
}

static struct source *open_source(const struct source_request *request, struct error *error)
{
    (void)error;
    struct dotnet_source *self = allocate(1, sizeof *self);
    *self = (struct dotnet_source){.source = {&dotnet_source, -1, .drain_interval = UINT64_MAX},
                                   .request = request,
                                   .named_topics = activity_topics_of(request->profile),
                                   .is_alone = !(request->set->gives & GIVES_PROCESSES)};
    self->topics = self->named_topics |
                   (events_wall(request->events) ? TOPIC_PAUSES | TOPIC_CONTENTION : 0) |
                   (request->wanted & GIVES_BLOCKS ? TOPIC_ALLOCATIONS : 0);
    if (self->topics & TOPIC_ALLOCATIONS)
        profile_add_memory_types(request->profile, TYPE_ALLOCATED);
    return &self->source;
}

static void close_source(struct source *source)
{
    struct dotnet_source *self = from_source(source);
    map_for_each (entry, &self->processes)
        dotnet_process_free(entry->value.pointer);
    map_free(&self->processes);
    free(self);
}

static void note_managed_heap(const struct dotnet_source *self)
{
    struct profile *profile = self->request->profile;
    bool has_native = memory_type(profile, POOL_HEAP, TYPE_IN_USE, UNIT_BYTES) != TYPE_UNKNOWN;
    profile_add_note(profile, "%s%s", NOTE_NO_LIVE_HEAP,
                     has_native ? " The peak and what is in use are of native memory alone." : "");
}

static void add_process(struct dotnet_source *self, int32_t pid, bool is_starting)
{
    if (!self->has_met_runtime && self->topics & TOPIC_ALLOCATIONS)
        note_managed_heap(self);
    self->has_met_runtime = true;
    map_insert(&self->processes, (uint32_t)pid)->pointer =
        dotnet_process_new(self->resolver, self->request->profile, pid, self->topics, is_starting);
}

static void note_failure(const struct dotnet_source *self, struct dotnet_process *process)
{
    struct error *failure = &process->failure;
    if (*failure->cause)
        profile_add_note(self->request->profile, "The .NET events of %s are %s: %s. %s",
                         process->name, process->has_session ? "cut short" : "not recorded",
                         failure->cause, failure->remedy);
    *failure->cause = '\0';
}

/* A process leaves the resolver's list when it runs another program, or some time after its end. */
static void follow_processes(struct dotnet_source *self, bool are_starting)
{
    CLEANUP(id_list_free) struct id_list pids = {0};
    resolver_list_runtime(self->resolver, &dotnet_runtime, &pids);
    vector_for_each (pid, &pids.ids)
        if (!map_find(&self->processes, (uint32_t)*pid))
            add_process(self, *pid, are_starting);
    if (pids.ids.count == self->processes.count)
        return;
    CLEANUP(map_free) struct map before = self->processes;
    self->processes = (struct map){0};
    map_for_each (entry, &before) {
        if (id_list_contains(&pids, (int32_t)entry->key))
            *map_insert(&self->processes, entry->key) = entry->value;
        else
            dotnet_process_free(entry->value.pointer);
    }
}

static void plan(struct dotnet_source *self, uint64_t time)
{
    uint64_t owed_since = UINT64_MAX;
    map_for_each (entry, &self->processes) {
        const struct dotnet_process *process = entry->value.pointer;
        owed_since = min_u64(owed_since, process->owed_since ?: UINT64_MAX);
    }
    self->source.owes_since = owed_since == UINT64_MAX ? 0 : owed_since;
    bool awaits_runtime =
        self->named_topics && !self->has_met_runtime && time < self->started_at + STARTING_TIME;
    self->source.drain_interval = awaits_runtime                              ? STARTING_INTERVAL
                                  : self->source.owes_since || self->is_alone ? USUAL_INTERVAL
                                                                              : UINT64_MAX;
}

/* Sessions should run once the recording is said to. Alone, it has nothing without one. */
static bool start(struct source *source, struct resolver *resolver, struct error *error)
{
    struct dotnet_source *self = from_source(source);
    const struct target *target = self->request->target;
    self->resolver = resolver;
    self->started_at = kernel_clock();
    vector_for_each (pid, &target->pids.ids)
        if (self->is_alone)
            resolver_adopt(resolver, *pid, self->started_at);
    follow_processes(self, false);
    uint64_t deadline =
        kernel_clock() + (self->is_alone ? FIRST_PATIENCE : PATIENCE_BESIDE_SAMPLER);
    if (target->kind != TARGET_PROCESSES)
        deadline = 0;
    map_for_each (entry, &self->processes) {
        struct dotnet_process *process = entry->value.pointer;
        dotnet_process_await_session(process, deadline);
        if (self->is_alone && *process->failure.cause) {
            *error = process->failure;
            return fail_within(error, "cannot record the allocations of %s", process->name);
        }
    }
    plan(self, self->started_at);
    return true;
}

static void update(struct source *source, uint64_t time)
{
    struct dotnet_source *self = from_source(source);
    follow_processes(self, true);
    map_for_each (entry, &self->processes) {
        struct dotnet_process *process = entry->value.pointer;
        dotnet_process_update(process, time);
        note_failure(self, process);
        if (self->is_alone && !process->owed_since && !procfs_live_thread(process->pid))
            resolver_review(self->resolver, process->pid, time);
    }
    plan(self, time);
}

/* All are told first, so that the waits for them overlap. */
static void stop(struct source *source)
{
    struct dotnet_source *self = from_source(source);
    uint64_t now = kernel_clock();
    follow_processes(self, true);
    map_for_each (entry, &self->processes)
        dotnet_process_leave(entry->value.pointer, now);
    map_for_each (entry, &self->processes) {
        dotnet_process_finish(entry->value.pointer, now + LAST_PATIENCE);
        note_failure(self, entry->value.pointer);
    }
    if (self->named_topics && !self->has_met_runtime)
        profile_add_note(self->request->profile,
                         "No .NET process was seen, and only .NET has the events " TYPE_NAME_PAUSES
                         ", " TYPE_NAME_CONTENTION " and " TYPE_NAME_EXCEPTIONS ".");
}

const struct source_kind dotnet_source = {
    .name = "eventpipe",
    .gives = GIVES_RUNTIME_EVENTS,
    .open = open_source,
    .close = close_source,
    .start = start,
    .update = update,
    .stop = stop,
};
