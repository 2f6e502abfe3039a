/* The signal sampler: the stackwell process's half. The other half is the agent in each target. */
#include "base/system.h"
#include "runtimes/python/interpreter.h"
#include "sources/agent/agent_link.h"
#include "sources/agent/fallback.h"
#include "sources/events/perf_probe.h"
#include "sources/sampler.h"
#include "sources/target/preload.h"
#include "symbols/kernel/kernel_symbols.h"

#include <inttypes.h>
#include <unistd.h>

#define LIBRARY "libstackwell.so"
/* An agent has no descriptor to wake us with, and may be waiting to unload a library or to exit. */
#define ACTIVE_INTERVAL (5 * MILLISECOND)
#define IDLE_INTERVAL (25 * MILLISECOND)
#define IDLE_AFTER SECOND

struct signal_sampler {
    struct source source;
    const struct source_request *request;
    struct process_listener listener;
    struct agent_socket server;
    struct agent_context context;
    struct map links; /* by pid */
    uint64_t key_salt;
    int perf_event;            /* while any exists, the kernel opens the agents' at once; or -1 */
    struct fallback *fallback; /* once it has started */
};

static struct signal_sampler *from_source(struct source *source)
{
    return CONTAINER_OF(source, struct signal_sampler, source);
}

static void update_process(struct process_listener *listener, int32_t pid,
                           struct known_interpreter interpreter)
{
    const struct signal_sampler *self = CONTAINER_OF(listener, struct signal_sampler, listener);
    const struct agent_link *link = map_pointer(&self->links, (uint32_t)pid);
    struct python_process python = known_python_of(interpreter).process;
    if (!link || !python.runtime)
        return;
    link->agent.memory->python = python;
    link->agent.memory->has_python = true;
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

static bool check_request(const struct source_request *request, struct error *error)
{
    static const struct preload_remedies remedies = {
        .if_static = "Use --sampler perf, or run stackwell with sudo.",
        .if_foreign = "Use --sampler perf, or run stackwell with sudo.",
        .if_privileged = "Run it as that user: sudo stackwell record --as-root -- COMMAND",
    };
    enum target_kind kind = request->target->kind;
    if (kind != TARGET_COMMAND && kind != TARGET_CALLER)
        return fail(error, "Use the bpf or the perf sampler, or let Stackwell start the command.",
                    "the signal sampler cannot attach to what is already running");
    return sampler_check_clock(&signal_sampler, request, error) &&
           (kind == TARGET_CALLER ||
            preload_check(request->command[0], "the signal sampler", &remedies, error));
}

static void drop_link(const struct signal_sampler *self, struct agent_link *link)
{
    merge_remove(&self->request->set->merge, &link->queue);
    agent_link_free(link);
}

static void close_sampler(struct source *source)
{
    struct signal_sampler *self = from_source(source);
    fallback_free(self->fallback);
    map_for_each (entry, &self->links)
        drop_link(self, entry->value.pointer);
    map_free(&self->links);
    agent_socket_close(&self->server);
    buffer_free(&self->context.record);
    close_indirect(&self->perf_event);
    free(self);
}

static struct source *open_sampler(const struct source_request *request, struct error *error)
{
    if (!check_request(request, error))
        return NULL;
    struct signal_sampler *self = allocate(1, sizeof *self);
    raise_descriptor_limit();
    self->request = request;
    self->listener = (struct process_listener){update_process, remove_process, forget_codes};
    const struct chosen_event *event = request->events->items;
    self->context = (struct agent_context){
        .profile = request->profile, .accounting = request->accounting, .type = event->type};
    bool opened =
        agent_socket_open(&self->server, event->period, sizeof(struct agent_memory), error);
    self->server.takes_maps = true;
    self->perf_event = perf_probe_own_thread();
    struct agent_invitation *invitation = &self->server.invitation;
    /* A tick's signal, if sent from the interrupt, would swallow that of a perf event. */
    if (self->perf_event >= 0 && invitation->permitted & AGENT_MAY_TICK_IN_KERNEL) {
        invitation->permitted |= AGENT_MAY_USE_PERF;
        /* The agents would take the periods that the kernel holds back for system time. */
        invitation->period = max_u64(event->period, 2 * SECOND / events_rate_limit());
    }
    self->source = (struct source){
        .kind = &signal_sampler,
        .descriptor = self->server.descriptor,
        .drain_interval = ACTIVE_INTERVAL,
        .kernel_is_hidden =
            self->perf_event >= 0 && perf_sees_kernel() && kernel_addresses_hidden(),
    };
    bool has_command = request->target->kind == TARGET_COMMAND;
    if (has_command)
        preload_invite(&request->set->variables, AGENT_VARIABLE, invitation);
    if (opened && (!has_command || preload_add(&request->set->variables, LIBRARY, error)))
        return &self->source;
    close_sampler(&self->source);
    return NULL;
}

static bool start(struct source *source, struct resolver *resolver, struct error *error)
{
    (void)error;
    struct signal_sampler *self = from_source(source);
    self->context.resolver = resolver;
    resolver_add_listener(resolver, &self->listener);
    const struct source_request *request = self->request;
    request->set->invitation = &self->server.invitation;
    self->fallback = fallback_new(request, &self->links);
    if (self->server.invitation.permitted & AGENT_MAY_USE_PERF) {
        accounting_explain_system_time(request->accounting);
        if (self->server.invitation.period > request->events->items[0].period)
            profile_add_note(request->profile,
                             "The rate is half of kernel.perf_event_max_sample_rate, since the "
                             "kernel would throttle more.");
        return true;
    }
    accounting_explain_all(request->accounting, GAP_UNSAMPLED_TICKS);
    if (!(self->server.invitation.permitted & AGENT_MAY_TICK_IN_KERNEL))
        accounting_explain_system_time(request->accounting);
    uint64_t tick = cpu_tick_length();
    if (request->frequency_given && tick > self->server.invitation.period * 11 / 10)
        profile_add_note(self->context.profile,
                         "Without perf events, signals come at most at this "
                         "kernel's tick, %" PRIu64 " Hz; each sample weighs more.",
                         (SECOND + tick / 2) / tick);
    return true;
}

static void prepare(struct source *source, uint64_t time)
{
    from_source(source)->context.now = time;
}

/* What the earlier program of the same process has left is read first, with its own mappings. */
static void admit(struct signal_sampler *self, const struct agent_arrival *arrival)
{
    struct agent_link *earlier = map_pointer(&self->links, (uint32_t)arrival->pid);
    if (earlier) {
        earlier->has_ended = true;
        source_set_merge(self->request->set, kernel_clock());
        agent_link_maintain(earlier);
        drop_link(self, earlier);
        map_remove(&self->links, (uint32_t)arrival->pid);
    }
    fallback_release(self->fallback, arrival);
    struct agent_link *link = agent_link_new(&self->context, arrival);
    map_insert(&self->links, (uint32_t)arrival->pid)->pointer = link;
    vector_push(&self->request->set->merge.queues, &link->queue);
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
        fallback_take_over(self->fallback, link);
        drop_link(self, link);
        map_remove(&self->links, (uint32_t)*pid);
    }
}

static void update_links(struct signal_sampler *self)
{
    drop_ended_links(self);
    for (struct agent_arrival arrival; agent_socket_admit(&self->server, &arrival);)
        admit(self, &arrival);
}

static void update(struct source *source, uint64_t time)
{
    struct signal_sampler *self = from_source(source);
    update_links(self);
    bool is_idle = time > self->context.active_at + IDLE_AFTER;
    /* The caller of stackwell_start() has no agent until it has heard from us. */
    bool has_begun = self->context.active_at || self->request->target->kind != TARGET_CALLER;
    if (has_begun)
        fallback_update(self->fallback, time);
    source->drain_interval = is_idle ? IDLE_INTERVAL : ACTIVE_INTERVAL;
}

/* The first round admits those who have only just said hello. */
static void stop(struct source *source)
{
    struct signal_sampler *self = from_source(source);
    source_set_merge(self->request->set, kernel_clock());
    update_links(self);
    accounting_end(self->request->accounting);
    source_set_merge(self->request->set, kernel_clock());
    update_links(self);
    map_for_each (entry, &self->links)
        merge_remove(&self->request->set->merge,
                     &((struct agent_link *)entry->value.pointer)->queue);
    fallback_stop(self->fallback);
}

const struct source_kind signal_sampler = {
    .name = "signal",
    .gives = GIVES_SAMPLES | GIVES_CAPTURES | GIVES_INTERPRETED_FRAMES | GIVES_PROCESSES,
    .open = open_sampler,
    .close = close_sampler,
    .start = start,
    .prepare = prepare,
    .update = update,
    .stop = stop,
};
