#include "sources/kernel/counters.h"

#include "base/system.h"
#include "perf/side_band.h"
#include "process/thread_files.h"
#include "sources/kernel/cpus.h"
#include "sources/kernel/perf_errors.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    /* Beyond this, the events that each new thread inherits would slow the target down. */
    PER_THREAD_DESCRIPTORS_MAX = 32768,
    ATTACH_ROUNDS_MAX = 8,
};

static void list_threads(const struct target *target, struct id_list *tids)
{
    if (target->only_tid) {
        vector_push(&tids->ids, target->only_tid);
        return;
    }
    CLEANUP(id_list_free) struct id_list pids = {0};
    target_list_processes(target, &pids);
    vector_for_each (pid, &pids.ids)
        procfs_list_threads(*pid, tids);
}

uint64_t counters_count_switches(const struct counters *counters)
{
    CLEANUP(id_list_free) struct id_list tids = {0};
    list_threads(counters->target, &tids);
    uint64_t switches = 0;
    vector_for_each (tid, &tids.ids) {
        struct thread_times times;
        if (thread_read_times((struct task_id){*tid, *tid}, -1, &times) && times.runs_are_known)
            switches += times.runs;
    }
    return switches;
}

static bool may_cover_cpus(void)
{
    struct perf_event_attr attributes = perf_common_attributes();
    AUTO_CLOSE int descriptor = perf_open(&attributes, -1, sched_getcpu(), 0);
    return descriptor >= 0;
}

void counters_prefer_cpus(struct counters *counters)
{
    counters->per_cpu = may_cover_cpus();
}

static bool is_too_large(const struct target *target, size_t event_count, uint64_t limit)
{
    CLEANUP(id_list_free) struct id_list tids = {0};
    CLEANUP(id_list_free) struct id_list cpus = {0};
    list_threads(target, &tids);
    cpus_list_present(&cpus);
    /* A quarter is left for the files that the target maps. */
    return (uint64_t)tids.ids.count * cpus.ids.count * (event_count + 1) >
           min_u64(limit / 4 * 3, PER_THREAD_DESCRIPTORS_MAX);
}

/* It cannot in a version 1 hierarchy, nor in a version 2 one that has never had a controller. */
static int open_cgroup_for_perf(const char *path)
{
    struct perf_event_attr attributes = perf_common_attributes();
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int event = perf_open(&attributes, folder, sched_getcpu(), PERF_FLAG_PID_CGROUP);
    return event >= 0 ? take_descriptor(&folder) : -1;
}

void counters_init(struct counters *counters, const struct target *target, size_t event_count)
{
    uint64_t limit = raise_descriptor_limit();
    *counters = (struct counters){.target = target, .cgroup = -1};
    if (target->kind == TARGET_CGROUP)
        counters->cgroup = open_cgroup_for_perf(target->cgroup);
    counters->follows_processes = target->kind != TARGET_MACHINE && counters->cgroup < 0;
    counters->per_cpu = target->kind == TARGET_PROCESSES
                            ? is_too_large(target, event_count, limit) && may_cover_cpus()
                            : target->kind != TARGET_COMMAND;
}

static void close_counters(counter_list *list)
{
    vector_for_each (counter, list)
        close_indirect(&counter->descriptor);
    vector_free(list);
}

void counters_free(struct counters *counters)
{
    close_counters(&counters->open);
    close_counters(&counters->cpu_timers);
    vector_for_each (plan, &counters->plans)
        id_list_free(&plan->cpus_without);
    vector_free(&counters->plans);
    map_free(&counters->plan_by_id);
    id_list_free(&counters->covered_cpus);
    close_indirect(&counters->cgroup);
}

/* Newer attributes are only improvements, so an older kernel gets the event without them. */
static int open_as_supported(struct perf_event_attr *attributes, int pid, int cpu,
                             unsigned long flags)
{
    for (;;) {
        int descriptor = perf_open(attributes, pid, cpu, flags);
        if (descriptor >= 0 || errno != EINVAL)
            return descriptor;
        if (attributes->read_format & READ_FORMAT_LOST)
            attributes->read_format &= ~(uint64_t)READ_FORMAT_LOST;
        else if (attributes->build_id)
            attributes->build_id = false;
        else if (attributes->ksymbol)
            attributes->ksymbol = false;
        else
            return -1;
    }
}

static uint32_t number_of(const struct counters *counters, const struct counter_plan *plan)
{
    return (uint32_t)(plan - counters->plans.items);
}

/* Has an event write into its CPU's ring, if its plan has rings, and run `program` unless that is
 * -1. */
static bool connect_counter(struct counters *counters, const struct counter_plan *plan,
                            int descriptor, int cpu, int program)
{
    if (program >= 0 && ioctl(descriptor, PERF_EVENT_IOC_SET_BPF, program) != 0)
        return false;
    if (!plan->rings)
        return true;
    uint64_t id;
    int ring = -1;
    vector_for_each (candidate, plan->rings)
        ring = candidate->cpu == cpu ? candidate->descriptor : ring;
    if (ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring) != 0 ||
        ioctl(descriptor, PERF_EVENT_IOC_ID, &id) != 0)
        return false;
    map_insert(&counters->plan_by_id, id)->number = number_of(counters, plan);
    return true;
}

static bool is_hardware(const struct counter_plan *plan)
{
    return plan->attributes.type != PERF_TYPE_SOFTWARE &&
           plan->attributes.type != PERF_TYPE_TRACEPOINT;
}

/*
 * A thread needs an event for each CPU if that writes into the CPU's ring. So it does for hardware:
 * one for all CPUs would count on only one kind of core. Gives their rings, or NULL.
 */
static const ring_list *cpus_of(const struct counters *counters, const struct counter_plan *plan)
{
    return plan->rings || is_hardware(plan) ? counters->plans.items[0].rings : NULL;
}

/* If no CPU has the event, that is left for its opening to report. */
static void find_cpus_without(const struct counters *counters, struct counter_plan *plan,
                              struct profile *profile)
{
    const ring_list *rings = cpus_of(counters, plan);
    vector_for_each (ring, rings) {
        struct perf_event_attr attributes = plan->attributes;
        AUTO_CLOSE int descriptor = open_as_supported(&attributes, 0, ring->cpu, 0);
        if (descriptor < 0 && (errno == ENOENT || errno == EINVAL || errno == EOPNOTSUPP))
            vector_push(&plan->cpus_without.ids, ring->cpu);
    }
    if (plan->cpus_without.ids.count == rings->count)
        plan->cpus_without.ids.count = 0;
    CLEANUP(id_list_free) struct id_list online = {0};
    cpus_list_online(&online);
    size_t missing = 0;
    vector_for_each (cpu, &online.ids)
        missing += id_list_contains(&plan->cpus_without, *cpu);
    if (missing)
        profile_add_note(profile,
                         "%zu of the %zu CPUs cannot count %s, so it lacks what ran there.",
                         missing, online.ids.count, plan->name);
}

/* `tid` is -1 for a whole CPU, and `cpu` for a thread wherever it runs. False sets errno. */
static bool open_counter(struct counters *counters, struct counter_plan *plan, int tid, int cpu)
{
    if (id_list_contains(&plan->cpus_without, cpu))
        return true;
    bool in_cgroup = counters->cgroup >= 0;
    plan->attributes.inherit = !counters->per_cpu && !counters->target->only_tid;
    plan->attributes.inherit_thread = plan->attributes.inherit && counters->target->is_one_program;
    plan->attributes.remove_on_exec = counters->target->is_one_program;
    plan->attributes.enable_on_exec =
        counters->target->kind == TARGET_COMMAND && !counters->per_cpu;
    int task = in_cgroup ? counters->cgroup : tid;
    unsigned long flags = in_cgroup ? PERF_FLAG_PID_CGROUP : 0;
    AUTO_CLOSE int descriptor = open_as_supported(&plan->attributes, task, cpu, flags);
    if (descriptor < 0)
        return false;
    if (!connect_counter(counters, plan, descriptor, cpu, plan->program)) {
        /* Older kernels refuse a program on a precise event whose counter cannot be precise. */
        if (errno != EPROTO || !plan->attributes.precise_ip)
            return false;
        plan->attributes.precise_ip = 0;
        return open_counter(counters, plan, tid, cpu);
    }
    uint32_t number = number_of(counters, plan);
    if (number == 0 && !plan->attributes.enable_on_exec)
        ioctl(descriptor, PERF_EVENT_IOC_ENABLE, 0);
    vector_push(&counters->open, (struct counter){take_descriptor(&descriptor), cpu, number, 0});
    return true;
}

static bool cover_cpu(struct counters *counters, int cpu, struct error *error)
{
    vector_for_each (plan, &counters->plans) {
        if (open_counter(counters, plan, -1, cpu))
            continue;
        if (errno == ENODEV && plan == counters->plans.items)
            return true; /* it has just gone offline */
        return fail_perf_open(plan->name, &plan->attributes, -1, error);
    }
    vector_push(&counters->covered_cpus.ids, cpu);
    return true;
}

static bool cover_thread(struct counters *counters, int32_t tid, struct error *error)
{
    vector_for_each (plan, &counters->plans) {
        const ring_list *rings = cpus_of(counters, plan);
        for (size_t i = 0; i < (rings ? rings->count : 1); i++) {
            if (open_counter(counters, plan, tid, rings ? rings->items[i].cpu : -1))
                continue;
            int cause = errno;
            bool has_ended = cause == ESRCH;
            fail_perf_open(plan->name, &plan->attributes, tid, error);
            errno = cause;
            return has_ended;
        }
    }
    return true;
}

/* A thread whose birth was reported has inherited the events, and must not get them twice. */
static void mark_heirs(const struct counters *counters, struct map *covered)
{
    vector_for_each (ring, counters->plans.items[0].rings) {
        struct perf_record record;
        for (uint64_t position = ring->tail; perf_ring_read(ring, &position, &record);)
            if (record.type == PERF_RECORD_FORK)
                map_insert(covered, (uint32_t)perf_parse_task_change(&record).tid);
    }
}

/* A descendant that has become another user's is no reason to give up. */
static bool may_skip(const struct counters *counters, int32_t tid, struct profile *profile)
{
    struct task_status status;
    if ((errno != EACCES && errno != EPERM) ||
        (procfs_read_status(tid, &status) && id_list_contains(&counters->target->pids, status.pid)))
        return false;
    profile_add_property(profile, PROPERTY_NOTE,
                         "Child processes of another user are left out. Run stackwell with sudo.");
    return true;
}

/* Threads are born meanwhile, so it goes on until a round finds none that is not covered. */
static bool cover_threads(struct counters *counters, struct profile *profile, struct error *error)
{
    CLEANUP(map_free) struct map covered = {0};
    for (int round = 0; round < ATTACH_ROUNDS_MAX; round++) {
        CLEANUP(id_list_free) struct id_list tids = {0};
        list_threads(counters->target, &tids);
        if (round > 0)
            usleep(2000); /* a thread shows in /proc a little before its birth is reported */
        if (round > 0 || !counters->target->is_one_program)
            mark_heirs(counters, &covered);
        size_t known = covered.count;
        vector_for_each (tid, &tids.ids) {
            if (map_find(&covered, (uint32_t)*tid))
                continue;
            map_insert(&covered, (uint32_t)*tid);
            if (!cover_thread(counters, *tid, error) && !may_skip(counters, *tid, profile))
                return false;
        }
        if (covered.count == known || counters->target->kind == TARGET_COMMAND ||
            counters->target->only_tid)
            break;
    }
    return true;
}

static bool cover_cpus(struct counters *counters, struct error *error)
{
    CLEANUP(id_list_free) struct id_list online = {0};
    cpus_list_online(&online);
    vector_for_each (cpu, &online.ids)
        if (!cover_cpu(counters, *cpu, error))
            return false;
    return true;
}

bool counters_attach(struct counters *counters, struct profile *profile, struct error *error)
{
    vector_for_each (plan, &counters->plans)
        if (is_hardware(plan))
            find_cpus_without(counters, plan, profile);
    return counters->per_cpu ? cover_cpus(counters, error)
                             : cover_threads(counters, profile, error);
}

static void enable(const struct counter *counter, bool enabled)
{
    ioctl(counter->descriptor, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void counters_enable(const struct counters *counters, bool enabled)
{
    vector_for_each (counter, &counters->open)
        enable(counter, enabled);
    vector_for_each (counter, &counters->cpu_timers)
        enable(counter, enabled);
}

/*
 * A CPU's timer goes by the real time, so it could keep step with the target's timers. It even
 * pulls them into step, since its interrupt also ends the sleeps that are nearly over. So four
 * share the rate, as the roots of 2, 3, 5 and 7 do their sum. Together they have no rhythm.
 */
static const double rate_shares[] = {0.1761581, 0.2157487, 0.2785304, 0.3295628};

static bool open_cpu_timer(struct counters *counters, const struct counter_plan *plan, int cpu,
                           double rate_share)
{
    struct perf_event_attr attributes = plan->attributes;
    attributes.inherit = attributes.enable_on_exec = false;
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.sample_period = (uint64_t)((double)attributes.sample_period / rate_share);
    AUTO_CLOSE int descriptor = perf_open(&attributes, -1, cpu, 0);
    if (descriptor < 0 || !connect_counter(counters, plan, descriptor, cpu, plan->cpu_program))
        return false;
    vector_push(&counters->cpu_timers,
                (struct counter){take_descriptor(&descriptor), cpu, number_of(counters, plan), 0});
    return true;
}

static bool open_cpu_timers(struct counters *counters)
{
    CLEANUP(id_list_free) struct id_list online = {0};
    cpus_list_online(&online);
    vector_for_each (plan, &counters->plans)
        vector_for_each (cpu, &online.ids)
            for (size_t i = 0; plan->cpu_program >= 0 && i < COUNT_OF(rate_shares); i++)
                if (!open_cpu_timer(counters, plan, *cpu, rate_shares[i]))
                    return false;
    return true;
}

void counters_time_on_cpus(struct counters *counters, bool on_cpus)
{
    if (counters->per_cpu)
        return;
    if (!on_cpus || (!counters->cpu_timers.count && !open_cpu_timers(counters)))
        close_counters(&counters->cpu_timers);
    vector_for_each (counter, &counters->open)
        if (counters->plans.items[counter->plan].cpu_program >= 0)
            enable(counter, !counters->cpu_timers.count);
    vector_for_each (counter, &counters->cpu_timers)
        enable(counter, true);
}

bool counters_add_task(struct counters *counters, struct task_id task, struct profile *profile,
                       struct error *error)
{
    struct target one = {.kind = TARGET_PROCESSES,
                         .pids.ids = {&task.pid, 1, 1},
                         .is_one_program = true,
                         .only_tid = task.tid};
    const struct target *whole = counters->target;
    size_t first = counters->open.count;
    counters->target = &one;
    bool is_covered = cover_threads(counters, profile, error);
    counters->target = whole;
    for (size_t i = first; i < counters->open.count; i++) {
        counters->open.items[i].pid = task.pid;
        enable(&counters->open.items[i], is_covered);
    }
    return is_covered;
}

void counters_remove_process(struct counters *counters, int32_t pid)
{
    size_t kept = 0;
    vector_for_each (counter, &counters->open) {
        if (counter->pid == pid)
            close(counter->descriptor);
        else
            counters->open.items[kept++] = *counter;
    }
    counters->open.count = kept;
}

void counters_move_to_cpus(struct counters *counters)
{
    close_counters(&counters->cpu_timers);
    counters_enable(counters, false);
    CLEANUP(counters_free) struct counters unused = {.open = counters->open, .cgroup = -1};
    counters->open = (counter_list){0};
    counters->per_cpu = true;
    struct error ignored;
    if (!cover_cpus(counters, &ignored)) {
        counter_list of_threads = unused.open;
        unused.open = counters->open;
        counters->open = of_threads;
        counters->per_cpu = false;
    }
    counters_enable(counters, true);
}

void counters_follow_cpus(struct counters *counters)
{
    if (!counters->per_cpu)
        return;
    CLEANUP(id_list_free) struct id_list online = {0};
    cpus_list_online(&online);
    CLEANUP(id_list_free) struct id_list before = counters->covered_cpus;
    counters->covered_cpus = (struct id_list){0};
    vector_for_each (cpu, &online.ids) {
        if (id_list_contains(&before, *cpu)) {
            vector_push(&counters->covered_cpus.ids, *cpu);
            continue;
        }
        vector_for_each (counter, &counters->open)
            if (counter->cpu == *cpu)
                close_indirect(&counter->descriptor);
        struct error ignored;
        cover_cpu(counters, *cpu, &ignored);
        counters_enable(counters, true);
    }
}

static void add_readings(const counter_list *list, uint32_t plan, struct counter_totals *totals)
{
    vector_for_each (counter, list) {
        struct counter_totals values = {0};
        if (counter->plan != plan || read(counter->descriptor, &values, sizeof values) < 0)
            continue;
        totals->count += values.count;
        totals->time_enabled += values.time_enabled;
        totals->time_running += values.time_running;
        totals->lost += values.lost;
    }
}

struct counter_totals counters_read(const struct counters *counters, uint32_t plan)
{
    struct counter_totals totals = {0};
    add_readings(&counters->open, plan, &totals);
    add_readings(&counters->cpu_timers, plan, &totals);
    /* A thread's event for one CPU also counts as enabled while the thread is on another. */
    const ring_list *rings = cpus_of(counters, &counters->plans.items[plan]);
    if (rings && !counters->per_cpu)
        totals.time_enabled = counters->plans.items[plan].cpus_without.ids.count
                                  ? totals.time_running
                                  : totals.time_enabled / rings->count;
    return totals;
}

uint64_t counter_totals_missed(const struct counter_totals *totals)
{
    /* The two times of many events are not read at one instant. */
    if (!totals->time_running || totals->time_enabled <= totals->time_running / 100 * 101)
        return 0;
    double missed = (double)(totals->time_enabled - totals->time_running);
    return (uint64_t)((double)totals->count * missed / (double)totals->time_running);
}
