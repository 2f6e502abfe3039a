/* The signal sampler: the stackwell process's half. The other half is the agent in each target. */
#include "base/system.h"
#include "sources/agent/agent_links.h"
#include "sources/agent/fallback.h"
#include "sources/capture_record.h"
#include "sources/events/perf_probe.h"
#include "sources/sampler.h"
#include "sources/target/preload.h"
#include "symbols/kernel/kernel_symbols.h"

#include <inttypes.h>
#include <unistd.h>

#define LIBRARY "libstackwell.so"
/*
 * Samples do not wake us. While a process loads code or starts threads unseen, we look often, since
 * those may soon be gone. Otherwise that would cost as much as the samples do.
 */
#define CHANGING_INTERVAL (5 * MILLISECOND)
#define STEADY_INTERVAL (25 * MILLISECOND)
/* A forged weight must not overflow the totals. */
#define WEIGHT_MAX (3600 * SECOND)
#define THREADS_INTERVAL (50 * MILLISECOND)
#define UNSEEN_THREADS_INTERVAL (3 * MILLISECOND)
#define INTERVAL_PER_THREAD (2 * MILLISECOND)
#define UNSEEN_INTERVAL_PER_THREAD (MILLISECOND / 10)
#define INTERVAL_PER_PROCESS (2 * MILLISECOND)

struct signal_sampler {
    struct source source;
    const struct source_request *request;
    struct agent_links links;
    int perf_event;            /* while any exists, the kernel opens the agents' at once; or -1 */
    struct fallback *fallback; /* once it has started */
    uint64_t hurried_at;       /* when a process was last sampled whose new threads need us */
};

static struct signal_sampler *from_source(struct source *source)
{
    return CONTAINER_OF(source, struct signal_sampler, source);
}

static struct signal_sampler *sampler_of(const struct agent_link *link)
{
    return CONTAINER_OF(links_of(link), struct signal_sampler, links);
}

static bool needs_threads_found(const struct agent_link *link)
{
    return !link->agent.hello.sees_new_threads || link->new_threads.unarmed.ids.count;
}

static void take_capture(struct agent_link *link, struct cursor record)
{
    const struct capture_record *head = capture_record_head(record);
    struct capture capture;
    if (!head || head->period > WEIGHT_MAX || !agent_link_read_capture(link, record, &capture))
        return;
    capture.is_from_timer = true;
    link->sampled_time += head->period;
    if (needs_threads_found(link))
        sampler_of(link)->hurried_at = link->context->now;
    resolver_sample(link->context->resolver, &capture.moment,
                    &(struct sample){.type = link->context->type,
                                     .stack = agent_link_stack(link, &capture),
                                     .weight = head->period});
}

static void arrive(struct agent_link *link)
{
    fallback_release(sampler_of(link)->fallback, &link->agent);
    const struct moment *moment =
        &(struct moment){link->context->now, link->agent.pid, link->agent.pid, CPU_UNKNOWN};
    struct accounting *accounting = sampler_of(link)->request->accounting;
    const struct agent_hello *hello = &link->agent.hello;
    accounting_explain(accounting, moment->pid, GAP_NONE);
    /* The caller of stackwell_start() is waiting for us, and its region begins when we are done. */
    if (hello->origin == AGENT_FROM_START)
        accounting_restart(accounting);
    if (hello->origin == AGENT_FROM_EXEC &&
        max_u64(hello->user_time, hello->system_time) < WEIGHT_MAX)
        accounting_book(accounting, moment,
                        (struct cpu_time){(int64_t)(hello->user_time + hello->system_time),
                                          (int64_t)hello->system_time},
                        GAP_UNSAMPLED_START);
}

/* Often where the agent does not see threads start, but never at more than a small cost. */
static uint64_t threads_interval(const struct agent_link *link)
{
    bool is_urgent = needs_threads_found(link);
    uint64_t threads = min_u64(link->agent.memory->thread_count, AGENT_THREADS_MAX) +
                       link->new_threads.unarmed.ids.count;
    return (is_urgent ? UNSEEN_THREADS_INTERVAL + threads * UNSEEN_INTERVAL_PER_THREAD
                      : THREADS_INTERVAL + threads * INTERVAL_PER_THREAD) +
           (link->context->link_count - 1) * INTERVAL_PER_PROCESS;
}

/* Finds new threads, and notices the end of the process. */
static void maintain(struct agent_link *link)
{
    const struct agent_context *context = link->context;
    struct agent_memory *memory = link->agent.memory;
    if (memory->locked_ticks != link->locked_ticks)
        accounting_explain(sampler_of(link)->request->accounting, link->agent.pid,
                           GAP_UNSAMPLED_LOCKSTEP);
    link->locked_ticks = memory->locked_ticks;
    if (memory->lost_signal)
        profile_add_note(context->profile,
                         "The program replaced the handler of SIGURG, so samples stop there. "
                         "Install that handler before the profile starts.");

    if (link->has_ended || context->now - link->threads_read_at < threads_interval(link))
        return;
    link->threads_read_at = context->now;
    /* Only its own namespace's numbers mean anything to the agent. */
    if (agent_shares_pids(&link->agent))
        agent_find_new_threads(link->agent.pid, memory, &link->new_threads);
    link->has_ended = !procfs_has_thread(link->agent.pid, link->agent.pid);
}

static void leave(struct agent_link *link, bool is_replaced)
{
    if (!is_replaced)
        fallback_take_over(sampler_of(link)->fallback, link);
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

static void close_sampler(struct source *source)
{
    struct signal_sampler *self = from_source(source);
    fallback_free(self->fallback);
    agent_links_close(&self->links);
    close_indirect(&self->perf_event);
    free(self);
}

/*
 * A perf event that is due while a tick's signal is being delivered is dropped, as in any system
 * call. At a round rate that would recur, and could take all of a thread's samples.
 */
static uint64_t out_of_step_with_tick(uint64_t period)
{
    uint64_t rate = (SECOND + period / 2) / period;
    return rate % 5 ? period : period - period / 101;
}

static struct source *open_sampler(const struct source_request *request, struct error *error)
{
    if (!check_request(request, error))
        return NULL;
    struct signal_sampler *self = allocate(1, sizeof *self);
    self->request = request;
    const struct chosen_event *event = request->events->items;
    self->links = (struct agent_links){arrive, maintain, leave,
                                       .context = {take_capture, .type = event->type}};
    bool opened =
        agent_links_open(&self->links, request, event->period, sizeof(struct agent_memory), error);
    self->perf_event = perf_probe_own_thread();
    struct agent_invitation *invitation = &self->links.server.invitation;
    /* A tick's signal, if sent from the interrupt, would swallow that of a perf event. */
    if (self->perf_event >= 0 && invitation->permitted & AGENT_MAY_TICK_IN_KERNEL) {
        invitation->permitted |= AGENT_MAY_USE_PERF;
        /* The agents would take the periods that the kernel holds back for system time. */
        invitation->period =
            max_u64(out_of_step_with_tick(event->period), 2 * SECOND / events_rate_limit());
    }
    self->source = (struct source){
        .kind = &signal_sampler,
        .descriptor = self->links.server.descriptor,
        .drain_interval = CHANGING_INTERVAL,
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
    agent_links_start(&self->links, resolver);
    const struct source_request *request = self->request;
    request->set->invitations.sampler = self->links.server.invitation;
    self->fallback = fallback_new(request, &self->links.by_pid);
    if (self->links.server.invitation.permitted & AGENT_MAY_USE_PERF) {
        accounting_explain_system_time(request->accounting);
        if (self->links.server.invitation.period > request->events->items[0].period)
            profile_add_note(request->profile,
                             "The rate is half of kernel.perf_event_max_sample_rate, since the "
                             "kernel would throttle more.");
        return true;
    }
    accounting_explain_all(request->accounting, GAP_UNSAMPLED_TICKS);
    if (!(self->links.server.invitation.permitted & AGENT_MAY_TICK_IN_KERNEL))
        accounting_explain_system_time(request->accounting);
    uint64_t tick = cpu_tick_length();
    if (request->frequency_given && tick > self->links.server.invitation.period * 11 / 10)
        profile_add_note(self->links.context.profile,
                         "Without perf events, signals come at most at this "
                         "kernel's tick, %" PRIu64 " Hz; each sample weighs more.",
                         (SECOND + tick / 2) / tick);
    return true;
}

static void prepare(struct source *source, uint64_t time)
{
    from_source(source)->links.context.now = time;
}

static void update(struct source *source, uint64_t time)
{
    struct signal_sampler *self = from_source(source);
    agent_links_update(&self->links);
    bool is_steady =
        time > max_u64(self->links.context.changed_at, self->hurried_at) + AGENT_STEADY_AFTER;
    /* The caller of stackwell_start() has no agent until it has heard from us. */
    bool has_begun = self->links.context.changed_at || self->request->target->kind != TARGET_CALLER;
    if (has_begun)
        fallback_update(self->fallback, time);
    source->drain_interval = is_steady ? STEADY_INTERVAL : CHANGING_INTERVAL;
}

/* The first round admits those who have only just said hello. */
static void stop(struct source *source)
{
    struct signal_sampler *self = from_source(source);
    agent_links_catch_up(&self->links);
    accounting_end(self->request->accounting);
    agent_links_catch_up(&self->links);
    agent_links_stop(&self->links);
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
