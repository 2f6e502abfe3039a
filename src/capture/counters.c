#include "capture/counters.h"

#include "base/system.h"
#include "capture/cpus.h"
#include "capture/perf_errors.h"
#include "capture/perf_side_band.h"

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
    CLEANUP(id_list_free) struct id_list pids = {0};
    target_list_processes(target, &pids);
    vector_for_each (pid, &pids.ids)
        procfs_list_threads(*pid, tids);
}

static bool may_cover_cpus(void)
{
    struct perf_event_attr attributes = perf_common_attributes();
    AUTO_CLOSE int descriptor = perf_open(&attributes, -1, sched_getcpu(), 0);
    return descriptor >= 0;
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

void counters_free(struct counters *counters)
{
    vector_for_each (counter, &counters->open)
        close_indirect(&counter->descriptor);
    vector_free(&counters->open);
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
        if (attributes->read_format)
            attributes->read_format = 0;
        else if (attributes->build_id)
            attributes->build_id = false;
        else if (attributes->ksymbol)
            attributes->ksymbol = false;
        else
            return -1;
    }
}

/* `tid` is -1 for a whole CPU, and `cpu` for a thread wherever it runs. False sets errno. */
static bool open_counter(struct counters *counters, struct counter_plan *plan, int tid, int cpu)
{
    bool in_cgroup = counters->cgroup >= 0;
    plan->attributes.inherit = !counters->per_cpu;
    plan->attributes.enable_on_exec =
        counters->target->kind == TARGET_COMMAND && !counters->per_cpu;
    AUTO_CLOSE int descriptor =
        open_as_supported(&plan->attributes, in_cgroup ? counters->cgroup : tid, cpu,
                          in_cgroup ? PERF_FLAG_PID_CGROUP : 0);
    if (descriptor < 0)
        return false;
    uint32_t number = (uint32_t)(plan - counters->plans.items);
    if (plan->rings) {
        uint64_t id;
        int ring = -1;
        vector_for_each (candidate, plan->rings)
            ring = candidate->cpu == cpu ? candidate->descriptor : ring;
        if (ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring) != 0 ||
            ioctl(descriptor, PERF_EVENT_IOC_ID, &id) != 0)
            return false;
        map_insert(&counters->plan_by_id, id)->number = number;
    } else if (ioctl(descriptor, PERF_EVENT_IOC_SET_BPF, plan->program) != 0) {
        return false;
    }
    if (number == 0 && !plan->attributes.enable_on_exec)
        ioctl(descriptor, PERF_EVENT_IOC_ENABLE, 0);
    vector_push(&counters->open, (struct counter){take_descriptor(&descriptor), cpu, number});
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
        for (size_t i = 0; i < (plan->rings ? plan->rings->count : 1); i++) {
            if (open_counter(counters, plan, tid, plan->rings ? plan->rings->items[i].cpu : -1))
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
        mark_heirs(counters, &covered);
        size_t known = covered.count;
        vector_for_each (tid, &tids.ids) {
            if (map_find(&covered, (uint32_t)*tid))
                continue;
            map_insert(&covered, (uint32_t)*tid);
            if (!cover_thread(counters, *tid, error) && !may_skip(counters, *tid, profile))
                return false;
        }
        if (covered.count == known || counters->target->kind == TARGET_COMMAND)
            break;
    }
    return true;
}

bool counters_attach(struct counters *counters, struct profile *profile, struct error *error)
{
    if (!counters->per_cpu)
        return cover_threads(counters, profile, error);
    CLEANUP(id_list_free) struct id_list online = {0};
    cpus_list_online(&online);
    vector_for_each (cpu, &online.ids)
        if (!cover_cpu(counters, *cpu, error))
            return false;
    return true;
}

void counters_enable(const struct counters *counters, bool enabled)
{
    vector_for_each (counter, &counters->open)
        ioctl(counter->descriptor, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void counters_move_to_cpus(struct counters *counters)
{
    counters_enable(counters, false);
    CLEANUP(counters_free) struct counters unused = {.open = counters->open, .cgroup = -1};
    counters->open = (counter_list){0};
    counters->per_cpu = true;
    struct error ignored;
    if (!counters_attach(counters, NULL, &ignored)) {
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

uint64_t counters_lost(const struct counters *counters)
{
    uint64_t total = 0;
    vector_for_each (counter, &counters->open) {
        struct {
            uint64_t count, lost;
        } values;
        if (counters->plans.items[counter->plan].attributes.read_format &&
            read(counter->descriptor, &values, sizeof values) == sizeof values)
            total += values.lost;
    }
    return total;
}
