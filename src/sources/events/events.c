#include "sources/events/events.h"

#include "base/system.h"
#include "perf/counter_names.h"
#include "runtimes/dotnet/activity.h"
#include "sources/events/tracefs.h"

#include <inttypes.h>
#include <linux/perf_event.h>

enum {
    SHORTEST_CLOCK_PERIOD = 10000 /* the kernel rounds a shorter one up */
};

const struct chosen_event *events_wall(const event_list *events)
{
    vector_for_each (event, events)
        if (event->counts_waiting)
            return event;
    return NULL;
}

const struct chosen_event *events_cpu_clock(const event_list *events)
{
    vector_for_each (event, events)
        if (event_is_clock(event) && !event->exclude_user && !event->exclude_kernel)
            return event;
    return NULL;
}

bool event_is_tracepoint(const struct chosen_event *event)
{
    return event->perf_type == PERF_TYPE_TRACEPOINT;
}

bool event_is_clock(const struct chosen_event *event)
{
    return event->perf_type == PERF_TYPE_SOFTWARE &&
           (event->perf_config == PERF_COUNT_SW_CPU_CLOCK ||
            event->perf_config == PERF_COUNT_SW_TASK_CLOCK);
}

bool event_interrupts(const struct chosen_event *event)
{
    return event_is_clock(event) ||
           (event->perf_type != PERF_TYPE_SOFTWARE && !event_is_tracepoint(event));
}

uint64_t events_rate_limit(void)
{
    return max_u64((uint64_t)read_number("/proc/sys/kernel/perf_event_max_sample_rate", INT32_MAX),
                   1);
}

/* The limit applies to each tick, so a rate that is just under it is still throttled at times. */
struct event_rate events_permitted_rate(struct event_rate rate, struct profile *profile)
{
    uint64_t limit = events_rate_limit();
    if (rate.frequency_given || rate.period || rate.frequency <= limit / 2)
        return rate;
    rate.frequency = (limit / 2 - (limit > 3)) | 1;
    AUTO_FREE char *note = format_string(
        "The rate is %" PRIu64 " Hz, since kernel.perf_event_max_sample_rate is %" PRIu64 ".",
        rate.frequency, limit);
    profile_add_property(profile, PROPERTY_NOTE, note);
    return rate;
}

static void add_once(event_list *events, const struct chosen_event *event)
{
    vector_for_each (known, events)
        if (known->type == event->type)
            return;
    vector_push(events, *event);
}

static bool apply_modifiers(struct chosen_event *event, const char *letters, const char *name,
                            struct error *error)
{
    if (letters[strspn(letters, "ukp")])
        return fail_usage(error, "They are u (user only), k (kernel only) and p (more precise).",
                          "the event '%s' has an unknown modifier", name);
    event->exclude_user = strchr(letters, 'k') && !strchr(letters, 'u');
    event->exclude_kernel = strchr(letters, 'u') && !strchr(letters, 'k');
    for (; *letters; letters++)
        event->precision += *letters == 'p' && event->precision < 3;
    return true;
}

static void apply_rate(struct chosen_event *event, const struct event_rate *rate)
{
    event->period = rate->period;
    if (event_is_clock(event))
        event->period =
            max_u64(rate->period ? rate->period : SECOND / rate->frequency, SHORTEST_CLOCK_PERIOD);
    else if (!event->period && !event_interrupts(event) && !rate->frequency_given)
        event->period = 1;
    event->frequency = event->period ? 0 : rate->frequency;
}

static bool is_defined_probe(const struct event_type *type)
{
    for (uint32_t i = 0; i < type->field_count; i++)
        if (starts_with(type->fields[i].name, "__probe_"))
            return true;
    return false;
}

static bool add_tracepoints(event_list *events, const char *pattern, bool user_stack,
                            struct profile *profile, size_t *count, struct error *error)
{
    AUTO_FREE tracepoint_list found = {0};
    bool searched = tracefs_find(pattern, profile, &found, error);
    vector_for_each (tracepoint, &found)
        add_once(events, &(struct chosen_event){.type = tracepoint->type,
                                                .perf_type = PERF_TYPE_TRACEPOINT,
                                                .perf_config = tracepoint->id,
                                                .period = 1,
                                                .user_stack = user_stack,
                                                .is_defined_probe = is_defined_probe(
                                                    &profile->types.items[tracepoint->type])});
    *count += found.count;
    return searched;
}

static bool add_event(event_list *events, const char *name, const struct event_rate *rate,
                      struct profile *profile, struct error *error)
{
    const struct event_type *reported = activity_type_named(name);
    if (reported) {
        profile_add_type(profile, reported);
        return true;
    }
    size_t length = strcspn(name, ":");
    const char *rest = name + length + (name[length] == ':');
    AUTO_FREE char *first = format_string("%.*s", (int)length, name);
    struct chosen_event event = {.user_stack = true,
                                 .counts_waiting = strcmp(name, WALL_EVENT) == 0};
    if (counter_named(event.counts_waiting ? DEFAULT_EVENT : first, &event.perf_type,
                      &event.perf_config)) {
        if (!apply_modifiers(&event, rest, name, error))
            return false;
        apply_rate(&event, rate);
        struct event_type type = {.name = name, .unit = UNIT_COUNT, .period = event.period};
        if (event_is_clock(&event)) {
            type.unit = UNIT_NANOSECONDS;
            type.attributes = event.counts_waiting ? TYPE_WALL_TIME : TYPE_CPU_TIME;
        }
        event.type = profile_add_type(profile, &type);
        add_once(events, &event);
        return true;
    }
    if (!length || !*rest || strchr(name, '/'))
        return fail_usage(error,
                          "Use one such as cpu-clock, page-faults, context-switches, cycles or "
                          "cache-misses, a raw code such as r01c2, a tracepoint such as "
                          "sched:sched_switch, a function, as in uprobe:parse_line, or .NET's "
                          "gc-pauses, contention or exceptions.",
                          "there is no event '%s'", name);
    size_t count = 0;
    return add_tracepoints(events, name, true, profile, &count, error) &&
           (count || fail(error, "They are listed in /sys/kernel/tracing/available_events.",
                          "this kernel has no tracepoint '%s'", name));
}

bool events_add(event_list *events, const char *names, const struct event_rate *rate,
                struct profile *profile, struct error *error)
{
    return events_add_with_probes(events, NULL, names, rate, profile, error);
}

bool events_add_with_probes(event_list *events, probe_list *probes, const char *names,
                            const struct event_rate *rate, struct profile *profile,
                            struct error *error)
{
    AUTO_FREE char *copy = copy_string(names);
    char *rest = copy;
    for (const char *name; (name = strsep(&rest, ","));)
        if (!(probes && is_probe_name(name) ? probe_list_add(probes, name, error)
                                            : add_event(events, name, rate, profile, error)))
            return false;
    return true;
}

bool events_add_scheduling(event_list *events, struct profile *profile, struct error *error)
{
    static const char *const patterns[] = {
        "sched:sched_switch",       "sched:sched_waking",       "sched:sched_wakeup",
        "sched:sched_wakeup_new",   "sched:sched_migrate_task", "sched:sched_process_fork",
        "sched:sched_process_exec", "sched:sched_process_exit", "sched:sched_process_free",
        "irq:irq_handler_entry",    "irq:irq_handler_exit",     "irq:softirq_raise",
        "irq:softirq_entry",        "irq:softirq_exit",
    };
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (!add_tracepoints(events, patterns[i], false, profile, &count, error))
            return false;
    return count || fail(error, "It needs to be built with CONFIG_EVENT_TRACING.",
                         "this kernel has no scheduler tracepoints");
}

bool events_add_kernel_views(event_list *events, struct profile *profile, struct error *error)
{
    static const char *const patterns[] = {
        "raw_syscalls:sys_enter",     "raw_syscalls:sys_exit", "timer:hrtimer_expire_entry",
        "timer:hrtimer_expire_exit",  "net:net_dev_queue",     "net:netif_receive_skb",
        "block:block_rq_insert",      "block:block_rq_issue",  "block:block_rq_complete",
        "block:block_bio_frontmerge", "kmem:mm_page_alloc",    "kmem:mm_page_free",
        "sched:sched_pi_setprio",     "power:cpu_frequency",
    };
    size_t first = events->count;
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        size_t count = 0;
        if (!add_tracepoints(events, patterns[i], false, profile, &count, error))
            return false;
        if (!count)
            profile_add_note(profile, "This kernel has no tracepoint %s.", patterns[i]);
    }
    for (size_t i = first; i < events->count; i++)
        events->items[i].lacks_stack = true;
    return true;
}
