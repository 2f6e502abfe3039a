/*
 * The bpf and perf samplers. Both are driven by perf events and follow processes by perf's
 * records. They differ in who makes the capture: our BPF program, or perf itself.
 */
#include "base/system.h"
#include "process/procfs.h"
#include "sources/kernel/perf_errors.h"
#include "sources/kernel/queues.h"
#include "sources/kernel/timer_choice.h"
#include "sources/kernel/wait_timer.h"
#include "sources/target/program.h"
#include "symbols/kernel/kernel_symbols.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <unistd.h>

#define DRAIN_INTERVAL (100 * MILLISECOND)
/* Just before the recording's next flush, which then has the names too. */
#define QUIET_DRAIN_INTERVAL (850 * MILLISECOND)
#define REVIEW_INTERVAL (500 * MILLISECOND)

enum {
    /* perf reserves this much of the ring for every sample, however little the stack holds. */
    PERF_STACK_MAX = 65528,
    PERF_STACK_OF_FREQUENT_EVENT = 16384,
    PERF_SAMPLES_PER_RING_MIN = 16,
};

struct kernel_sampler {
    struct source source;
    const struct source_request *request;
    struct loaded_bpf *bpf;    /* NULL for the perf sampler */
    struct loaded_bpf *filter; /* where the perf sampler may have one, for timers on the CPUs */
    struct counters counters;
    struct timer_choice timers;
    struct kernel_queues queues;
    struct kernel_feed feed;
    struct wait_timer waits;
    bool sees_kernel;
    uint64_t reported_bpf_losses, latest_review;
};

static struct kernel_sampler *from_source(struct source *source)
{
    return CONTAINER_OF(source, struct kernel_sampler, source);
}

static const char *name_of(const struct source_request *request, const struct chosen_event *event)
{
    return request->profile->types.items[event->type].name;
}

/* Opens an event on ourselves or on one CPU, to learn whether it is permitted. */
static bool try_event(bool with_kernel, bool whole_cpu, struct error *error)
{
    struct perf_event_attr attributes = perf_common_attributes();
    attributes.exclude_kernel = !with_kernel;
    int pid = whole_cpu ? -1 : 0;
    AUTO_CLOSE int descriptor = perf_open(&attributes, pid, whole_cpu ? sched_getcpu() : -1, 0);
    return descriptor >= 0 || fail_perf_open("dummy", &attributes, pid, error);
}

static bool check_rights(struct kernel_sampler *self, struct error *error)
{
    /* An event on any thread slows each switch for a second, and this target may need none. */
    bool has_all_rights = self->request->target->kind == TARGET_PROCESSES &&
                          events_wall(self->request->events) && try_event(true, true, error);
    self->sees_kernel = has_all_rights || try_event(true, false, error);
    if (!has_all_rights && !try_event(false, self->counters.per_cpu, error))
        return false;
    uint64_t limit = events_rate_limit();
    vector_for_each (event, self->request->events) {
        uint64_t rate = event_is_clock(event) ? SECOND / event->period : event->frequency;
        if (rate > limit)
            return fail(error, "Use a lower -F, or raise kernel.perf_event_max_sample_rate.",
                        "this kernel allows %" PRIu64 " samples a second, not %" PRIu64, limit,
                        rate);
        /* These fire only inside the kernel, so they would open and then stay silent. */
        bool needs_kernel = event->exclude_user || event_is_tracepoint(event) ||
                            (event->perf_type == PERF_TYPE_SOFTWARE &&
                             (event->perf_config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                              event->perf_config == PERF_COUNT_SW_CPU_MIGRATIONS));
        if (needs_kernel && !try_event(true, false, error))
            return fail_within(error, "%s", name_of(self->request, event));
    }
    return true;
}

static bool load_program(struct kernel_sampler *self, struct error *error)
{
    const struct source_request *request = self->request;
    struct bpf_request wanted = {.cgroup = self->counters.cgroup};
    struct bpf_settings *settings = &wanted.settings;
    settings->pid_namespace = procfs_nested_pid_namespace();
    vector_for_each (event, request->events) {
        if (event->counts_waiting)
            settings->wait_period = event->period;
        wanted.has_tracepoints |= event_is_tracepoint(event) && event->user_stack;
        wanted.has_defined_probes |= event->is_defined_probe;
        if (event_is_tracepoint(event))
            continue;
        if (wanted.counter_count == COUNTER_SLOTS)
            return fail(error, "Record fewer at once; tracepoints do not count.",
                        "the bpf sampler takes at most %d hardware and software events",
                        COUNTER_SLOTS);
        if (self->counters.follows_processes && (self->counters.per_cpu || event_is_clock(event)))
            settings->scoped_slots |= 1U << wanted.counter_count;
        settings->paced_slots |= (uint32_t)event_interrupts(event) << wanted.counter_count;
        settings->precise_slots |= (uint32_t)(event->precision > 0) << wanted.counter_count;
        settings->counter_events[wanted.counter_count++] =
            (uint32_t)(event - request->events->items);
    }
    if (self->counters.follows_processes)
        settings->scope = SCOPE_FOLLOWED;
    else if (request->target->kind == TARGET_CGROUP && wanted.has_tracepoints)
        settings->scope = SCOPE_CGROUP;
    /* --wall has to hear at once of a process that comes from outside, to time its waits. */
    wanted.wants_urgency = request->target->kind == TARGET_MACHINE && !settings->wait_period;
    wait_timer_look_ahead(&self->waits, request->events, &self->counters);
    self->bpf = loaded_bpf_new(&wanted, error);
    if (self->bpf && !loaded_bpf_times_waits(self->bpf))
        self->source.lacks = GIVES_WAITS;
    return self->bpf;
}

/* Without it, a timer on a CPU would copy the stacks of other programs. */
static void try_loading_filter(struct kernel_sampler *self)
{
    bool has_clock = false;
    vector_for_each (event, self->request->events)
        has_clock |= event_is_clock(event);
    struct error not_permitted;
    if (has_clock && !self->counters.per_cpu && !self->request->is_stand_in)
        self->filter = loaded_bpf_new(
            &(struct bpf_request){.settings.scope = SCOPE_FOLLOWED, .only_filters = true},
            &not_permitted);
}

static struct counter_plan plan_of(const char *name)
{
    return (struct counter_plan){
        .name = name, .attributes = perf_common_attributes(), .program = -1, .cpu_program = -1};
}

static struct counter_plan side_band_plan(struct kernel_sampler *self)
{
    struct counter_plan plan = plan_of("dummy");
    plan.rings = &self->queues.side_band;
    plan.attributes.mmap = plan.attributes.mmap2 = plan.attributes.build_id = true;
    plan.attributes.comm = plan.attributes.comm_exec = plan.attributes.task = true;
    plan.attributes.ksymbol = self->sees_kernel;
    return plan;
}

static void ask_perf_for_stacks(const struct kernel_sampler *self, const struct chosen_event *event,
                                struct perf_event_attr *attributes)
{
    if (!attributes->exclude_kernel) {
        attributes->sample_type |= PERF_SAMPLE_CALLCHAIN;
        attributes->exclude_callchain_user = true;
    }
    if (!event->user_stack)
        return;
    /* A thread that runs Go has two stacks, and only frame pointers lead to the second. */
    attributes->exclude_callchain_user = false;
    attributes->exclude_callchain_kernel = attributes->exclude_kernel;
    attributes->sample_type |=
        PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes->sample_regs_user = perf_register_mask(self->feed.architecture);
    attributes->sample_stack_user =
        (uint32_t)min_u64(event_interrupts(event) ? PERF_STACK_MAX : PERF_STACK_OF_FREQUENT_EVENT,
                          self->queues.samples.items[0].size / PERF_SAMPLES_PER_RING_MIN);
}

static struct counter_plan event_plan(struct kernel_sampler *self, const struct chosen_event *event,
                                      unsigned *slot)
{
    struct counter_plan plan = plan_of(name_of(self->request, event));
    struct perf_event_attr *attributes = &plan.attributes;
    attributes->type = event->perf_type;
    attributes->config = event->perf_config;
    attributes->freq = !event->period;
    attributes->sample_period = event->period ? event->period : event->frequency;
    attributes->exclude_user = event->exclude_user;
    attributes->exclude_kernel = event->exclude_kernel || !self->sees_kernel;
    attributes->exclude_hv = attributes->exclude_kernel;
    attributes->precise_ip = event->precision;
    attributes->read_format = COUNTER_READ_FORMAT;
    if (self->bpf && !event_is_tracepoint(event)) {
        /*
         * perf fills in the fields before the program runs, which uses none. But a precise event
         * has its chain made early, and only if it was asked for.
         */
        attributes->sample_type =
            event->precision ? attributes->sample_type | PERF_SAMPLE_CALLCHAIN : 0;
        plan.program = loaded_bpf_counter_program(self->bpf, (*slot)++);
        plan.cpu_program = event_is_clock(event) ? plan.program : -1;
        return plan;
    }
    plan.rings = &self->queues.samples;
    if (self->filter && event_is_clock(event))
        plan.cpu_program = loaded_bpf_filter_program(self->filter);
    if (attributes->freq || event_is_tracepoint(event))
        attributes->sample_type |= PERF_SAMPLE_PERIOD;
    if (event_is_tracepoint(event))
        attributes->sample_type |= PERF_SAMPLE_RAW;
    if (self->feed.in_pid_namespace && self->request->target->kind == TARGET_MACHINE &&
        type_is_switch(&self->request->profile->types.items[event->type]))
        attributes->context_switch = self->feed.masks_switches = true;
    if (!event->lacks_stack && (!self->bpf || !event->user_stack))
        ask_perf_for_stacks(self, event, attributes);
    return plan;
}

static bool set_up(struct kernel_sampler *self, struct error *error)
{
    const struct source_request *request = self->request;
    bool with_bpf = self->source.kind == &bpf_sampler;
    if ((with_bpf && !loaded_bpf_check_rights(error)) || !check_rights(self, error) ||
        (with_bpf && !load_program(self, error)))
        return false;
    if (!self->bpf)
        try_loading_filter(self);
    self->feed = (struct kernel_feed){.request = request,
                                      .counters = &self->counters,
                                      .architecture = architecture_of_kernel(),
                                      .bpf_gives_stacks = self->bpf,
                                      .in_pid_namespace = procfs_nested_pid_namespace()};
    bool perf_writes_samples = !self->bpf && request->events->count;
    vector_for_each (event, request->events)
        perf_writes_samples |= event_is_tracepoint(event);
    if (!kernel_queues_init(&self->queues, &self->feed, self->bpf, perf_writes_samples, error))
        return false;
    vector_push(&self->counters.plans, side_band_plan(self));
    unsigned slot = 0;
    vector_for_each (event, request->events)
        vector_push(&self->counters.plans, event_plan(self, event, &slot));

    self->source.drain_interval = events_wall(request->events) ? 0 : DRAIN_INTERVAL;
    self->source.descriptor = self->queues.descriptor;
    self->source.architecture = self->feed.architecture;
    self->source.kernel_is_hidden = self->sees_kernel && kernel_addresses_hidden();
    self->source.unwalked_note =
        "Python frames are missing: the perf sampler sees only the interpreter's "
        "native frames. Run stackwell with sudo, or start the program with --sampler signal.";
    return true;
}

static void close_sampler(struct source *source)
{
    struct kernel_sampler *self = from_source(source);
    counters_free(&self->counters);
    kernel_queues_free(&self->queues);
    kernel_feed_free(&self->feed);
    loaded_bpf_free(self->bpf);
    loaded_bpf_free(self->filter);
    free(self);
}

static struct source *open_kind(const struct source_kind *kind,
                                const struct source_request *request, struct error *error)
{
    struct kernel_sampler *self = allocate(1, sizeof *self);
    self->source.kind = kind;
    self->request = request;
    self->queues.descriptor = -1;
    counters_init(&self->counters, request->target, request->events->count);
    if (set_up(self, error))
        return &self->source;
    close_sampler(&self->source);
    return NULL;
}

static void note_what_is_missing(const struct kernel_sampler *self)
{
    struct profile *profile = self->request->profile;
    if (!self->sees_kernel)
        accounting_explain_system_time(self->request->accounting);
    if (!self->sees_kernel && !self->request->is_stand_in)
        profile_add_property(profile, PROPERTY_NOTE,
                             "Time in the kernel is not sampled. To see its stacks, run stackwell "
                             "with sudo, or: sudo sysctl kernel.perf_event_paranoid=1");
    if (self->source.kernel_is_hidden)
        profile_add_note(profile,
                         "Kernel addresses are hidden, so all kernel time is in one frame. To see "
                         "its functions, run stackwell with sudo%s",
                         read_number("/proc/sys/kernel/kptr_restrict", 0) > 1
                             ? ", after: sudo sysctl kernel.kptr_restrict=1"
                             : ", or with CAP_SYSLOG.");
    if (self->source.lacks & GIVES_WAITS && events_wall(self->request->events))
        profile_add_note(profile, "Waits are polled, and have no kernel frames. Timing each of "
                                  "them with BPF takes Linux 5.19.");
    if (self->request->target->kind == TARGET_COMMAND &&
        program_kind_of(self->request->command[0]) == PROGRAM_PRIVILEGED)
        profile_add_property(profile, PROPERTY_NOTE,
                             "The kernel ends the sampling of a program that is setuid or has "
                             "capabilities. Use: sudo stackwell record --as-root");
    if (self->feed.in_pid_namespace && self->request->target->kind == TARGET_MACHINE)
        profile_add_property(profile, PROPERTY_NOTE,
                             "This is a PID namespace, so only its own processes are recorded. Run "
                             "stackwell on the host to see the whole machine.");
}

static bool attach_tracepoints(struct kernel_sampler *self, struct error *error)
{
    const event_list *events = self->request->events;
    for (uint32_t i = 0; self->bpf && i < events->count; i++) {
        const struct chosen_event *event = &events->items[i];
        if (event_is_tracepoint(event) && event->user_stack &&
            !loaded_bpf_attach_tracepoint(self->bpf, event->perf_config, i,
                                          event->is_defined_probe))
            return fail_errno(error, "Leave this event out, or use --sampler perf.",
                              "cannot attach the BPF program to %s", name_of(self->request, event));
    }
    return true;
}

static void adopt_processes(const struct kernel_sampler *self, uint64_t time)
{
    CLEANUP(id_list_free) struct id_list pids = {0};
    target_list_processes(self->request->target, &pids);
    vector_for_each (pid, &pids.ids)
        resolver_adopt(self->feed.resolver, *pid, time);
}

/* Those that are born from now on are followed by the program itself. */
static void tell_filter_of_processes(const struct kernel_sampler *self)
{
    CLEANUP(id_list_free) struct id_list pids = {0};
    target_list_processes(self->request->target, &pids);
    vector_for_each (pid, &pids.ids)
        loaded_bpf_follow(self->filter, *pid);
}

/* Changes are reported from before /proc is read, and samples start after, so none is orphaned. */
static bool start(struct source *source, struct resolver *resolver, struct error *error)
{
    struct kernel_sampler *self = from_source(source);
    const struct target *target = self->request->target;
    self->feed.resolver = resolver;
    if (self->bpf)
        resolver_add_listener(resolver, loaded_bpf_listener(self->bpf));
    if (target->kind == TARGET_MACHINE && !self->feed.in_pid_namespace)
        self->feed.interrupts = interrupt_code_of_kernel();
    uint64_t time = self->feed.latest_change = kernel_clock();
    if (self->bpf && loaded_bpf_times_waits(self->bpf))
        wait_timer_place_counters(&self->waits, &self->counters);
    if (!counters_attach(&self->counters, self->request->profile, error))
        return false;
    note_what_is_missing(self);

    if (target->kind == TARGET_COMMAND)
        resolver_expect_exec(resolver, target->pids.ids.items[0], getpid());
    else
        adopt_processes(self, time);
    if (self->filter)
        tell_filter_of_processes(self);
    if (!attach_tracepoints(self, error))
        return false;
    kernel_queues_join(&self->queues, &self->request->set->merge);
    source_set_merge(self->request->set, kernel_clock());
    if (target->kind != TARGET_COMMAND) {
        counters_enable(&self->counters, true);
        if (!self->request->is_stand_in)
            accounting_restart(self->request->accounting);
    }
    return !self->bpf || !loaded_bpf_times_waits(self->bpf) ||
           wait_timer_start(&self->waits, self->bpf, &self->feed, &self->counters, error);
}

/*
 * Each drain starts with cold caches, so few large ones cost much less than many small ones. But a
 * new process may soon be gone, generated code may soon be replaced, and system time that is not
 * sampled can be read only while its process is there.
 */
static uint64_t longest_wait(const struct kernel_sampler *self, uint64_t time)
{
    if (self->counters.per_cpu || !self->sees_kernel || events_wall(self->request->events) ||
        resolver_has_generated_code(self->feed.resolver))
        return DRAIN_INTERVAL;
    uint64_t quiet = time - min_u64(time, self->feed.latest_change);
    return min_u64(max_u64(quiet, DRAIN_INTERVAL), QUIET_DRAIN_INTERVAL);
}

static void prepare_rings(struct source *source, uint64_t time)
{
    (void)time;
    kernel_queues_prepare(&from_source(source)->queues);
}

/* After each merge of the rings. */
static void review_rings(struct kernel_sampler *self, uint64_t time)
{
    self->source.drain_interval =
        min_u64(wait_timer_review(&self->waits, time), longest_wait(self, time));
    if (kernel_queues_are_behind(&self->queues))
        self->source.drain_interval = 0;
    uint64_t lost = self->bpf ? loaded_bpf_lost(self->bpf) : 0;
    if (lost > self->reported_bpf_losses)
        kernel_feed_loss(&self->feed, time, CPU_UNKNOWN, lost - self->reported_bpf_losses);
    self->reported_bpf_losses = lost;
}

static void update(struct source *source, uint64_t time)
{
    struct kernel_sampler *self = from_source(source);
    review_rings(self, time);
    kernel_feed_review(&self->feed, time);
    timer_choice_review(&self->timers, &self->counters, self->feed.latest_turnover, time);
    if (time > self->latest_review + REVIEW_INTERVAL) {
        counters_follow_cpus(&self->counters);
        /* Nothing tells of a process that is moved into a cgroup. */
        if (self->request->target->kind == TARGET_CGROUP)
            adopt_processes(self, time);
        self->latest_review = time;
    }
}

static void flush(struct source *source, uint64_t time)
{
    struct kernel_sampler *self = from_source(source);
    wait_timer_flush(&self->waits);
    kernel_feed_flush(&self->feed, time);
}

static void stop(struct source *source)
{
    struct kernel_sampler *self = from_source(source);
    counters_enable(&self->counters, false);
    if (!self->request->is_stand_in)
        accounting_end(self->request->accounting);
    wait_timer_stop(&self->waits);
    uint64_t time = kernel_clock();
    source_set_merge(self->request->set, time);
    review_rings(self, time);
    kernel_feed_finish(&self->feed, time);
}

static void keep_stacks(struct source *source, struct renewal *renewal)
{
    kernel_feed_keep_stacks(&from_source(source)->feed, renewal);
}

static bool add_task(struct source *source, struct task_id task, struct error *error)
{
    struct kernel_sampler *self = from_source(source);
    uint64_t time = kernel_clock();
    if (!counters_add_task(&self->counters, task, self->request->profile, error))
        return false;
    if (!task.tid)
        resolver_adopt_anew(self->feed.resolver, task.pid, time);
    return true;
}

static void remove_process(struct source *source, int32_t pid)
{
    struct kernel_sampler *self = from_source(source);
    counters_remove_process(&self->counters, pid);
    source_set_merge(self->request->set, kernel_clock());
}

static struct source *open_bpf(const struct source_request *request, struct error *error)
{
    return open_kind(&bpf_sampler, request, error);
}

static struct source *open_perf(const struct source_request *request, struct error *error)
{
    return open_kind(&perf_sampler, request, error);
}

const struct source_kind bpf_sampler = {
    .name = "bpf",
    .gives =
        GIVES_SAMPLES | GIVES_WAITS | GIVES_CAPTURES | GIVES_INTERPRETED_FRAMES | GIVES_PROCESSES,
    .open = open_bpf,
    .close = close_sampler,
    .start = start,
    .prepare = prepare_rings,
    .update = update,
    .flush = flush,
    .stop = stop,
    .keep_stacks = keep_stacks,
};

const struct source_kind perf_sampler = {
    .name = "perf",
    .gives = GIVES_SAMPLES | GIVES_CAPTURES | GIVES_PROCESSES,
    .open = open_perf,
    .close = close_sampler,
    .start = start,
    .prepare = prepare_rings,
    .update = update,
    .flush = flush,
    .stop = stop,
    .keep_stacks = keep_stacks,
    .add_task = add_task,
    .remove_process = remove_process,
};
