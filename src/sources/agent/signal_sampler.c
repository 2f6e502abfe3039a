/* The signal sampler: the stackwell process's half. The other half is the agent in each target. */
#include "base/system.h"
#include "sources/agent/agent_link.h"
#include "sources/agent/fallback.h"
#include "sources/events/perf_probe.h"
#include "sources/sampler.h"
#include "sources/target/preload.h"
#include "symbols/kernel/kernel_symbols.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#define LIBRARY "libstackwell.so"
/* An agent has no descriptor to wake us with, and may be waiting to unload a library or to exit. */
#define ACTIVE_INTERVAL (5 * MILLISECOND)
#define IDLE_INTERVAL (25 * MILLISECOND)
#define IDLE_AFTER SECOND

struct signal_sampler {
    struct sampler sampler;
    const struct sampling *sampling;
    struct process_listener listener;
    struct agent_socket door;
    struct agent_context context;
    struct map links; /* by pid */
    struct merge merge;
    uint64_t key_salt;
    int perf_event;        /* while any exists, the kernel opens the agents' at once; or -1 */
    struct backup *backup; /* or NULL */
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
    backup_free(self->backup);
    map_for_each (entry, &self->links)
        agent_link_free(entry->value.pointer);
    map_free(&self->links);
    merge_free(&self->merge);
    agent_socket_close(&self->door);
    buffer_free(&self->context.record);
    buffer_free(&sampler->variables);
    close_indirect(&self->perf_event);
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
    self->context = (struct agent_context){
        .profile = sampling->profile, .accounting = sampling->accounting, .type = event->type};
    bool opened = agent_socket_open(&self->door, event->period, sizeof(struct agent_memory), error);
    self->door.takes_maps = true;
    self->perf_event = perf_probe_own_thread();
    /* The agents would take the periods that the kernel holds back for system time. */
    if (self->perf_event >= 0)
        self->door.invitation.period = max_u64(event->period, 2 * SECOND / events_rate_limit());
    self->door.invitation.permitted |= self->perf_event >= 0 ? AGENT_MAY_USE_PERF : 0;
    self->sampler = (struct sampler){
        .kind = &signal_sampler,
        .descriptor = self->door.descriptor,
        .drain_interval = ACTIVE_INTERVAL,
        .invitation = &self->door.invitation,
        .resolver_options = {.architecture = architecture_of_host(),
                             .kernel_is_hidden = self->perf_event >= 0 && perf_sees_kernel() &&
                                                 kernel_addresses_hidden(),
                             .listener = &self->listener},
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
    const struct sampling *sampling = self->sampling;
    self->backup = backup_new(sampling, resolver, &self->links);
    if (self->perf_event >= 0) {
        accounting_explain_system_time(sampling->accounting);
        if (self->door.invitation.period > sampling->events->items[0].period)
            profile_add_property(sampling->profile, PROPERTY_NOTE,
                                 "The rate is half of kernel.perf_event_max_sample_rate, since the "
                                 "kernel would throttle more.");
        return true;
    }
    accounting_explain_all(sampling->accounting, GAP_UNSAMPLED_TICKS);
    uint64_t tick = cpu_tick_length();
    if (sampling->frequency_given && tick > self->door.invitation.period * 11 / 10) {
        AUTO_FREE char *note =
            format_string("Without perf events, signals come at most at this "
                          "kernel's tick, %" PRIu64 " Hz; each sample weighs more.",
                          (SECOND + tick / 2) / tick);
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
    backup_release(self->backup, arrival);
    struct agent_link *link = agent_link_new(&self->context, arrival);
    map_insert(&self->links, (uint32_t)arrival->pid)->pointer = link;
    link->agent.memory->key_salt = self->key_salt;
    agent_link_introduce(link);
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
        struct agent_link *link = map_pointer(&self->links, (uint32_t)*pid);
        backup_take_over(self->backup, link);
        agent_link_free(link);
        map_remove(&self->links, (uint32_t)*pid);
    }
}

static void drain_agents(struct signal_sampler *self, uint64_t time)
{
    self->context.now = time;
    drain_links(self, time);
    drop_ended_links(self);
    for (struct agent_arrival arrival; agent_socket_admit(&self->door, &arrival);)
        admit(self, &arrival);
}

static void drain(struct sampler *sampler, uint64_t time)
{
    struct signal_sampler *self = from_sampler(sampler);
    drain_agents(self, time);
    bool is_idle = time > self->context.active_at + IDLE_AFTER;
    /* The caller of stackwell_start() has no agent until it has heard from us. */
    bool has_begun = self->context.active_at || self->sampling->target->kind != TARGET_CALLER;
    sampler->drain_interval = min_u64(is_idle ? IDLE_INTERVAL : ACTIVE_INTERVAL,
                                      backup_drain(has_begun ? self->backup : NULL, time));
}

/* The first round admits those who have only just said hello. */
static void stop(struct sampler *sampler)
{
    struct signal_sampler *self = from_sampler(sampler);
    drain_agents(self, kernel_clock());
    accounting_end(self->sampling->accounting);
    drain_agents(self, kernel_clock());
    backup_stop(self->backup);
}

const struct sampler_kind signal_sampler = {
    .name = "signal",
    .missing_layer = "kernel",
    .open = open_sampler,
    .close = close_sampler,
    .start = start,
    .drain = drain,
    .stop = stop,
};
