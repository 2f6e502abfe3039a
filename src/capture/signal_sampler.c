/* The signal sampler: the stackwell process's half. The other half is the agent in each target. */
#include "base/system.h"
#include "capture/agent_link.h"
#include "capture/census.h"
#include "capture/preload.h"
#include "capture/sampler.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#define LIBRARY "libstackwell.so"
/* An agent has no descriptor to wake us with, and may be waiting to unload a library or to exit. */
#define ACTIVE_INTERVAL (5 * MILLISECOND)
#define IDLE_INTERVAL (25 * MILLISECOND)
#define IDLE_AFTER SECOND
#define CENSUS_INTERVAL (200 * MILLISECOND)
/* How long a program may take to load. `top` and `--push` cannot keep a note until the end. */
#define LOADING_PATIENCE (5 * SECOND)

enum {
    /* Censuses are at least this many times as far apart as they take. */
    CENSUS_PACE = 1000
};

struct signal_sampler {
    struct sampler sampler;
    const struct sampling *sampling;
    struct process_listener listener;
    struct agent_door door;
    struct agent_context context;
    struct map links; /* by pid */
    struct merge merge;
    uint64_t key_salt;
    uint64_t next_census;
    struct census census;
};

static struct signal_sampler *from_sampler(struct sampler *sampler)
{
    return CONTAINER_OF(sampler, struct signal_sampler, sampler);
}

static void update_process(struct process_listener *listener, int32_t pid,
                           const struct python_process *python)
{
    const struct signal_sampler *self = CONTAINER_OF(listener, struct signal_sampler, listener);
    const struct agent_link *link = map_pointer(&self->links, (uint32_t)pid);
    if (link && python)
        agent_link_set_python(link, python);
}

static void remove_process(struct process_listener *listener, int32_t pid)
{
    const struct signal_sampler *self = CONTAINER_OF(listener, struct signal_sampler, listener);
    struct agent_link *link = map_pointer(&self->links, (uint32_t)pid);
    if (link && !procfs_live_thread(pid))
        link->has_ended = true;
}

static void forget_codes(struct process_listener *listener)
{
    struct signal_sampler *self = CONTAINER_OF(listener, struct signal_sampler, listener);
    self->key_salt++;
    map_for_each (entry, &self->links)
        ((struct agent_link *)entry->value.pointer)->agent.memory->key_salt = self->key_salt;
}

static bool check_command(const char *name, struct error *error)
{
    static const struct preload_remedies remedies = {
        .if_static = "Use --sampler perf, or run stackwell with sudo.",
        .if_foreign = "Use --sampler perf, or run stackwell with sudo.",
        .if_privileged = "Run it as that user: sudo stackwell record --as-root -- COMMAND",
    };
    return preload_check(name, "the signal sampler", &remedies, error);
}

static bool check_request(const struct sampling *sampling, struct error *error)
{
    enum target_kind kind = sampling->target->kind;
    if (kind != TARGET_COMMAND && kind != TARGET_CALLER)
        return fail(error, "Use the bpf or the perf sampler, or let Stackwell start the command.",
                    "the signal sampler cannot attach to what is already running");
    if (sampling->events->count != 1 || !event_is_clock(sampling->events->items) ||
        sampling->events->items[0].exclude_user)
        return fail(error, "Use the bpf or the perf sampler for other events.",
                    "the signal sampler records only " DEFAULT_EVENT);
    return kind == TARGET_CALLER || check_command(sampling->command[0], error);
}

static bool invite_command(struct signal_sampler *self, struct error *error)
{
    if (!preload_add(&self->sampler.variables, LIBRARY, error))
        return false;
    preload_invite(&self->sampler.variables, AGENT_VARIABLE, &self->door.invitation);
    return true;
}

static void close_sampler(struct sampler *sampler)
{
    struct signal_sampler *self = from_sampler(sampler);
    map_for_each (entry, &self->links)
        agent_link_free(entry->value.pointer);
    map_free(&self->links);
    merge_free(&self->merge);
    agent_door_close(&self->door);
    buffer_free(&self->context.record);
    buffer_free(&sampler->variables);
    census_free(&self->census);
    free(self);
}

static struct sampler *open_sampler(const struct sampling *sampling, struct error *error)
{
    if (!check_request(sampling, error))
        return NULL;
    struct signal_sampler *self = allocate(1, sizeof *self);
    raise_descriptor_limit();
    self->sampling = sampling;
    self->listener = (struct process_listener){update_process, remove_process, forget_codes};
    const struct chosen_event *event = sampling->events->items;
    self->context = (struct agent_context){.profile = sampling->profile, .type = event->type};
    bool opened = agent_door_open(&self->door, event->period, sizeof(struct agent_memory), error);
    self->sampler = (struct sampler){
        .kind = &signal_sampler,
        .descriptor = self->door.descriptor,
        .drain_interval = ACTIVE_INTERVAL,
        .invitation = &self->door.invitation,
        .resolver_options = {.architecture = architecture_of_host(), .listener = &self->listener},
    };
    if (opened && (sampling->target->kind == TARGET_CALLER || invite_command(self, error)))
        return &self->sampler;
    close_sampler(&self->sampler);
    return NULL;
}

static bool start(struct sampler *sampler, struct resolver *resolver, struct error *error)
{
    (void)error;
    struct signal_sampler *self = from_sampler(sampler);
    self->context.resolver = resolver;
    struct timespec tick;
    if (self->sampling->frequency_given && clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0 &&
        (uint64_t)tick.tv_nsec > self->door.invitation.period * 11 / 10) {
        AUTO_FREE char *note = format_string(
            "Signals come at most at this kernel's tick, %" PRIu64 " Hz; each sample weighs more.",
            (SECOND + (uint64_t)tick.tv_nsec / 2) / (uint64_t)tick.tv_nsec);
        profile_add_property(self->context.profile, PROPERTY_NOTE, note);
    }
    return true;
}

static void drain_links(struct signal_sampler *self, uint64_t horizon)
{
    self->merge.queues.count = 0;
    map_for_each (entry, &self->links)
        vector_push(&self->merge.queues, &((struct agent_link *)entry->value.pointer)->queue);
    merge_drain(&self->merge, horizon);
}

/* What the earlier program of the same process has left is read first, with its own mappings. */
static void admit(struct signal_sampler *self, const struct agent_arrival *arrival)
{
    struct agent_link *earlier = map_pointer(&self->links, (uint32_t)arrival->pid);
    if (earlier) {
        earlier->has_ended = true;
        self->context.now = kernel_clock();
        drain_links(self, self->context.now);
        agent_link_maintain(earlier);
        agent_link_free(earlier);
    }
    struct agent_link *link = agent_link_new(&self->context, arrival);
    map_insert(&self->links, (uint32_t)arrival->pid)->pointer = link;
    link->agent.memory->key_salt = self->key_salt;
    agent_link_introduce(link);
    census_excuse(&self->census, arrival->pid);
}

static void drop_ended_links(struct signal_sampler *self)
{
    CLEANUP(id_list_free) struct id_list ended = {0};
    map_for_each (entry, &self->links) {
        struct agent_link *link = entry->value.pointer;
        /* One more drain after the end is noticed, for what it wrote just before. */
        if (link->has_ended && link->drains_since_end++)
            vector_push(&ended.ids, link->agent.pid);
        agent_link_maintain(link);
    }
    vector_for_each (pid, &ended.ids) {
        agent_link_free(map_pointer(&self->links, (uint32_t)*pid));
        map_remove(&self->links, (uint32_t)*pid);
    }
}

static void take_census(struct signal_sampler *self, uint64_t time)
{
    CLEANUP(id_list_free) struct id_list pids = {0};
    target_list_processes(self->sampling->target, &pids);
    vector_for_each (pid, &pids.ids) {
        const struct agent_link *link = map_pointer(&self->links, (uint32_t)*pid);
        if (!link || agent_link_was_replaced(link))
            census_add(&self->census, *pid, time);
    }
    census_end_round(&self->census, time);
}

static void note_absentees(struct signal_sampler *self, uint64_t seen_before)
{
    for (struct absentee absentee; census_take(&self->census, seen_before, &absentee);) {
        AUTO_FREE char *note = format_string(
            self->sampling->target->kind == TARGET_CALLER
                ? "%s is not sampled: only forked children are. To follow other programs too, use "
                  "`stackwell record`."
                : "%s is not sampled: it is static or setuid, or was started without LD_PRELOAD. "
                  "Use --sampler perf, or run stackwell with sudo.",
            absentee.name);
        profile_add_property(self->context.profile, PROPERTY_NOTE, note);
    }
}

static void drain(struct sampler *sampler, uint64_t time)
{
    struct signal_sampler *self = from_sampler(sampler);
    self->context.now = time;
    drain_links(self, time);
    drop_ended_links(self);
    for (struct agent_arrival arrival; agent_door_admit(&self->door, &arrival);)
        admit(self, &arrival);
    if (time > self->next_census) {
        uint64_t start = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
        take_census(self, time);
        note_absentees(self, time - min_u64(time, LOADING_PATIENCE));
        uint64_t cost = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
        self->next_census = time + max_u64(CENSUS_INTERVAL, CENSUS_PACE * cost);
    }
    bool is_idle = time > self->context.active_at + IDLE_AFTER;
    sampler->drain_interval = is_idle ? IDLE_INTERVAL : ACTIVE_INTERVAL;
}

/* The first round admits those who have only just said hello. */
static void stop(struct sampler *sampler)
{
    struct signal_sampler *self = from_sampler(sampler);
    self->next_census = UINT64_MAX;
    for (int round = 0; round < 2; round++)
        drain(sampler, kernel_clock());
    note_absentees(self, UINT64_MAX);
}

const struct sampler_kind signal_sampler = {"signal", "kernel", open_sampler, close_sampler,
                                            start,    drain,    stop};
