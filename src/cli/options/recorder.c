/* The options of the commands that record: whom, what, and for how long. */
#include "cli/options/groups.h"
#include "recorder/config.h"
#include "sources/sampler.h"

static bool is_only_target(const struct target *target, enum target_kind kind, struct error *error)
{
    return target->kind == TARGET_COMMAND || (target->kind == kind && kind != TARGET_CGROUP) ||
           fail_usage(error, "Give only one of them.", "-p, --cgroup and -a each name the target");
}

static bool read_processes(void *settings, const char *text, struct error *error)
{
    struct recorder_config *config = settings;
    return is_only_target(&config->target, TARGET_PROCESSES, error) &&
           target_add_processes(&config->target, text, error);
}

static bool read_cgroup(void *settings, const char *text, struct error *error)
{
    struct recorder_config *config = settings;
    return is_only_target(&config->target, TARGET_CGROUP, error) &&
           target_set_cgroup(&config->target, text, error);
}

static bool choose_machine(void *settings, const char *none, struct error *error)
{
    (void)none;
    struct recorder_config *config = settings;
    if (!is_only_target(&config->target, TARGET_MACHINE, error))
        return false;
    config->target.kind = TARGET_MACHINE;
    return true;
}

#define PROCESS_OPTION "-p, --pid PID[,PID]"
#define PROCESS_HELP "running processes; sampling follows their descendants"

const struct option_row process_option[] = {
    {PROCESS_OPTION, PROCESS_HELP, READ_BY(read_processes)},
    {0},
};

const struct option_row target_options[] = {
    {PROCESS_OPTION, PROCESS_HELP, READ_BY(read_processes)},
    {"--cgroup PATH", "a service or a container, such as system.slice/nginx.service",
     READ_BY(read_cgroup)},
    {"-a, --all-cpus", "the whole machine", READ_BY(choose_machine)},
    {0},
};

static bool read_duration(void *settings, const char *text, struct error *error)
{
    struct recorder_config *config = settings;
    return parse_duration(text, &config->duration) ||
           fail_usage(error, "For example: -d 10, -d 0.5 or -d 2m",
                      "-d needs a positive number of seconds, not '%s'", text);
}

const struct option_row run_options[] = {
    {"-d, --duration TIME", "stop recording after so many seconds, or 500ms, 2m, 1h",
     READ_BY(read_duration)},
    {"--as-root", "under sudo, run the command as root and not as you",
     INTO(struct recorder_config, as_root)},
    {0},
};

static bool parse_count(const char *name, const char *text, uint64_t limit, uint64_t *count,
                        struct error *error)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    *count = (uint64_t)number;
    return (number > 0 && *count <= limit && !*end) ||
           fail_usage(error, "For example: -F 999, or -c 10000",
                      "%s needs a positive whole number, not '%s'", name, text);
}

static bool read_frequency(void *settings, const char *text, struct error *error)
{
    struct recorder_config *config = settings;
    config->rate.frequency_given = true;
    return parse_count("-F", text, SECOND, &config->rate.frequency, error);
}

static bool add_wall_event(void *settings, const char *none, struct error *error)
{
    (void)none, (void)error;
    struct recorder_config *config = settings;
    vector_push(&config->events, WALL_EVENT);
    return true;
}

static bool read_sampler(void *settings, const char *text, struct error *error)
{
    struct recorder_config *config = settings;
    config->sources.sampler = text;
    return sampler_check_name(text, error);
}

const struct option_row sampling_options[] = {
    {"-F, --freq HZ", "samples a second (default 999, or 99 with -a or ptrace)",
     READ_BY(read_frequency), .alias = "frequency"},
    {"--wall", "also the time spent waiting: sleep, I/O, locks, the GIL, a CPU",
     READ_BY(add_wall_event)},
    {"--sampler NAME", "auto (default), bpf, signal, perf or ptrace", READ_BY(read_sampler)},
    {0},
};

static bool read_period(void *settings, const char *text, struct error *error)
{
    struct recorder_config *config = settings;
    return parse_count("-c", text, INT64_MAX - 1, &config->rate.period, error);
}

const struct option_row event_options[] = {
    {"-e, --event EVENT",
     "by perf's name: cycles, page-faults, sched:sched_switch, 'sched:*'; or a probe: "
     "uprobe:[FILE:]FUNCTION, kprobe:FUNCTION, usdt:[FILE:]PROVIDER:NAME; or of .NET: gc-pauses, "
     "contention, exceptions; may be repeated "
     "(default cpu-clock)",
     INTO(struct recorder_config, events)},
    {"-c, --count N", "sample every Nth hardware or software event", READ_BY(read_period)},
    {"--sched", "scheduling and interrupt events, without user stacks",
     INTO(struct recorder_config, scheduling)},
    {"--idle", "with -a, keep the time that CPUs are idle",
     INTO(struct recorder_config, sources.include_idle)},
    {"-g", "accepted as in perf; stacks are always recorded", .kind = OPTION_IGNORED},
    {"--call-graph MODE", "likewise", .kind = OPTION_IGNORED},
    {0},
};

static bool add_memory(void *settings, const char *none, struct error *error)
{
    (void)none, (void)error;
    struct recorder_config *config = settings;
    config->sources.wanted |= GIVES_BLOCKS;
    return true;
}

const struct option_row memory_options[] = {
    {"--memory", "allocations, the peak and leaks, in place of time; add -F or --wall for both",
     READ_BY(add_memory)},
    {0},
};
