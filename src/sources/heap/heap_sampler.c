/* The source for --memory: the stackwell process's half. The other half is agent/heap. */
#include "base/system.h"
#include "sources/agent/agent_links.h"
#include "sources/dotnet/dotnet_source.h"
#include "sources/heap/heap_process.h"
#include "sources/target/preload.h"

/* A process that has loaded libraries may wait for us to read its mappings before it exits. */
#define LOADING_INTERVAL (3 * MILLISECOND)
#define LOADING_TIME (100 * MILLISECOND)
#define USUAL_INTERVAL (20 * MILLISECOND)
/* Each drain reads the size of each process. */
#define INTERVAL_PER_PROCESS (MILLISECOND / 2)
#define REVIEW_INTERVAL (200 * MILLISECOND)

enum {
    /* Reviews are at least this many times as far apart as they take. */
    REVIEW_PACE = 1000
};

struct heap_sampler {
    struct source source;
    const struct source_request *request;
    struct agent_links links;
    struct heap_context heap;
    uint64_t loaded_at; /* when a process last came, or changed its libraries */

    /* To tell which of the target's processes the library is not in. */
    uint64_t next_review;
    struct map
        absent; /* by pid: those that had no link at the latest review; 1 if that has been told */
};

static struct heap_sampler *from_source(struct source *source)
{
    return CONTAINER_OF(source, struct heap_sampler, source);
}

static struct heap_sampler *sampler_of(const struct agent_link *link)
{
    return CONTAINER_OF(links_of(link), struct heap_sampler, links);
}

static struct heap_process *process_at(const struct map_entry *entry)
{
    return ((const struct agent_link *)entry->value.pointer)->heap;
}

static void take(struct agent_link *link, struct cursor record)
{
    uint32_t libraries = link->libraries;
    heap_process_take(link->heap, record);
    if (link->libraries != libraries)
        sampler_of(link)->loaded_at = link->context->now;
}

static void arrive(struct agent_link *link)
{
    struct heap_sampler *self = sampler_of(link);
    self->loaded_at = link->context->now;
    link->heap = heap_process_new(&self->heap, link);
    heap_process_look(link->heap);
    heap_process_maintain(link->heap);
}

static void maintain(struct agent_link *link)
{
    heap_process_maintain(link->heap);
}

static void leave(struct agent_link *link, bool is_replaced)
{
    const struct agent_memory *memory = link->agent.memory;
    if (!is_replaced && (memory->withdrawal || memory->has_left))
        map_insert(&sampler_of(link)->absent, (uint32_t)link->agent.pid)->number = 1;
    heap_process_close(link->heap, link->context->now);
    heap_process_free(TAKE(link->heap));
}

static bool check_target(const struct source_request *request, struct error *error)
{
    static const struct preload_remedies remedies = {
        .if_static = "Link it dynamically.",
        .if_foreign = "Use the Stackwell that is built for that architecture.",
        .if_privileged = "Run it as that user: sudo stackwell record --memory --as-root -- COMMAND",
    };
    enum target_kind kind = request->target->kind;
    if (STACKWELL_STATIC)
        return fail(error, "Use the build that is linked dynamically.",
                    "this build of Stackwell cannot record memory");
    if (kind != TARGET_COMMAND && kind != TARGET_CALLER)
        return fail_usage(
            error,
            "Start it with `stackwell record --memory -- COMMAND`, or have it record a region: "
            "stackwell.profile(memory=True) in Python, STACKWELL_MEMORY in C.",
            "--memory cannot attach to what is already running, other than .NET: a library would "
            "have to be loaded "
            "into a thread that is stopped at any point, which can deadlock it");
    return kind == TARGET_CALLER ||
           preload_check(request->command[0], "--memory", &remedies, error);
}

static void close_sampler(struct source *source)
{
    struct heap_sampler *self = from_source(source);
    map_for_each (entry, &self->links.by_pid)
        heap_process_free(process_at(entry));
    agent_links_close(&self->links);
    vector_free(&self->heap.free_ids);
    map_free(&self->absent);
    free(self);
}

static struct source *open_sampler(const struct source_request *request, struct error *error)
{
    /* Its runtime can tell of its own heap, with no library of ours. */
    if (target_is_dotnet(request->target))
        return dotnet_source.open(request, error);
    if (!check_target(request, error))
        return NULL;
    struct heap_sampler *self = allocate(1, sizeof *self);
    self->request = request;
    profile_add_memory_types(request->profile, TYPE_OF_MEMORY | TYPE_MAPPED);
    for (enum pool pool = 0; pool < POOL_COUNT; pool++)
        self->heap.types[pool] = memory_type(request->profile, pool, TYPE_ALLOCATED, UNIT_BYTES);
    self->links = (struct agent_links){arrive, maintain, leave,
                                       .context = {take, .type = self->heap.types[POOL_HEAP]}};
    /* An invitation needs a period, which the library does not use. */
    bool opened = agent_links_open(&self->links, request, 1, sizeof(struct heap_memory), error);
    self->source = (struct source){.kind = &heap_sampler,
                                   .descriptor = self->links.server.descriptor,
                                   .drain_interval = USUAL_INTERVAL};
    bool has_command = request->target->kind == TARGET_COMMAND;
    if (has_command)
        preload_invite(&request->set->variables, HEAP_VARIABLE, &self->links.server.invitation);
    if (opened && (!has_command || preload_add(&request->set->variables, HEAP_LIBRARY, error)))
        return &self->source;
    close_sampler(&self->source);
    return NULL;
}

static bool start(struct source *source, struct resolver *resolver, struct error *error)
{
    (void)error;
    struct heap_sampler *self = from_source(source);
    agent_links_start(&self->links, resolver);
    self->request->set->invitations.heap = self->links.server.invitation;
    oom_watch_update(&self->heap.oom, kernel_clock());
    return true;
}

static void prepare(struct source *source, uint64_t time)
{
    struct heap_sampler *self = from_source(source);
    self->links.context.now = time;
    map_for_each (entry, &self->links.by_pid)
        heap_process_look(process_at(entry));
}

static void note_absence(const struct heap_sampler *self, const char *name)
{
    profile_add_note(self->request->profile, "The memory of %s is not recorded: %s.", name,
                     self->request->target->kind == TARGET_CALLER
                         ? "a region follows forks and multiprocessing, but no other program"
                         : "it is static or setuid, has ThreadSanitizer, a seccomp filter or a low "
                           "limit on memory, or was started without our LD_PRELOAD");
}

/* A process has no link for a moment as it starts, so it has to be found without one twice. */
static void review(struct heap_sampler *self)
{
    CLEANUP(id_list_free) struct id_list pids = {0};
    target_list_processes(self->request->target, &pids);
    CLEANUP(map_free) struct map before = self->absent;
    self->absent = (struct map){0};
    vector_for_each (pid, &pids.ids) {
        if (map_find(&self->links.by_pid, (uint32_t)*pid))
            continue;
        const union map_value *known = map_find(&before, (uint32_t)*pid);
        struct task_status status;
        if (known && !known->number && procfs_read_status(*pid, &status) && !status.is_zombie)
            note_absence(self, status.name);
        map_insert(&self->absent, (uint32_t)*pid)->number = known != NULL;
    }
}

static void update(struct source *source, uint64_t time)
{
    struct heap_sampler *self = from_source(source);
    agent_links_update(&self->links);
    oom_watch_update(&self->heap.oom, time);
    if (time >= self->next_review) {
        uint64_t begun_at = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
        if (self->next_review)
            review(self);
        uint64_t cost = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - begun_at;
        self->next_review = time + max_u64(REVIEW_INTERVAL, REVIEW_PACE * cost);
    }
    source->drain_interval =
        (time < self->loaded_at + LOADING_TIME ? LOADING_INTERVAL : USUAL_INTERVAL) +
        self->links.by_pid.count * INTERVAL_PER_PROCESS;
}

/* The first round admits those who have only just said hello. */
static void stop(struct source *source)
{
    struct heap_sampler *self = from_source(source);
    agent_links_catch_up(&self->links);
    agent_links_catch_up(&self->links);
    agent_links_stop(&self->links);
    map_for_each (entry, &self->links.by_pid)
        heap_process_close(process_at(entry), self->links.context.now);
    if (!self->loaded_at && self->request->target->kind == TARGET_COMMAND)
        note_absence(self, base_name(self->request->command[0]));
}

static void keep_stacks(struct source *source, struct renewal *renewal)
{
    map_for_each (entry, &from_source(source)->links.by_pid)
        heap_process_keep_ids(process_at(entry), renewal);
}

static void restate(struct source *source)
{
    map_for_each (entry, &from_source(source)->links.by_pid)
        heap_process_restate(process_at(entry));
}

const struct source_kind heap_sampler = {
    .name = "heap",
    .gives = GIVES_BLOCKS | GIVES_CAPTURES | GIVES_INTERPRETED_FRAMES | GIVES_PROCESSES,
    .open = open_sampler,
    .close = close_sampler,
    .start = start,
    .prepare = prepare,
    .update = update,
    .stop = stop,
    .keep_stacks = keep_stacks,
    .restate = restate,
};
