#include "cli/options/record.h"

#include "base/system.h"
#include "formats/format.h"
#include "recorder/caller.h"
#include "sources/sampler.h"

#include <errno.h>

enum {
    OPTION_TO = FIRST_COMMAND_OPTION,
    OPTION_SAMPLER,
    OPTION_CGROUP,
    OPTION_SCHED,
    OPTION_WALL,
    OPTION_IDLE,
    OPTION_AS_ROOT,
    OPTION_CALL_GRAPH,
    OPTION_SERVE,
    OPTION_EXTRA_OUTPUT,
    OPTION_CALLER_ALONE,
    OPTION_SAMPLES_ONLY,
    OPTION_NO_SOURCE,
};

void record_options_describe(struct buffer *help)
{
    buffer_add_string(
        help,
        "Usage: stackwell record [OPTIONS] -- COMMAND [ARGUMENTS]\n"
        "       stackwell record [OPTIONS] (-p PID[,PID] | --cgroup PATH | -a) [-- sleep 10]\n"
        "\n"
        "Samples the stacks of a program, with its threads and children, until it ends or you\n"
        "press Ctrl-C. Exits with the command's status. Besides native and kernel code, it\n"
        "names that of Python, .NET, Node.js, Java and Go.\n"
        "\n"
        "Target:\n"
        "  -p, --pid PID[,PID]  running processes, and their descendants\n"
        "  --cgroup PATH        a service or a container, such as system.slice/nginx.service\n"
        "  -a, --all-cpus       the whole machine\n"
        "  With one of these, a command only sets how long to record.\n"
        "\n"
        "Options:\n"
        "  -o, --output OUT     where to write; the ending picks the format; may be repeated\n"
        "                       (default stackwell.data)\n"
        "  --to FORMAT          the format, whatever the ending\n"
        "  -F, --freq HZ        samples a second (default 999, or 99 with -a or ptrace)\n"
        "  -d, --duration TIME  stop after so many seconds, or 500ms, 2m, 1h; a command runs on\n"
        "  -e, --event EVENT    by perf's name: cycles, page-faults, sched:sched_switch,\n"
        "                       'sched:*'; may be repeated (default cpu-clock)\n"
        "  -c, --count N        sample every Nth hardware or software event\n"
        "  --wall               also the time spent waiting: sleep, I/O, locks, the GIL, a CPU\n"
        "  --sched              scheduling and interrupt events, without user stacks\n"
        "  --idle               with -a, keep the time that CPUs are idle\n"
        "  --sampler NAME       auto (default), bpf, signal, perf or ptrace\n"
        "  --as-root            under sudo, run the command as root and not as you\n"
        "  --all-frames         show the interpreter's own frames in the outputs\n"
        "  --lines              split functions by source line in the outputs\n"
        "  --arguments          put the command's arguments into all outputs, not only .data\n"
        "  --no-source          leave source code out of recordings and pages\n"
        "  --source-path DIR    look for source files here too; OLD=NEW replaces a prefix\n"
        "  -g                   accepted as in perf; stacks are always recorded\n"
        "  --call-graph MODE    likewise\n"
        "\n");
    describe_push_options(help, true);
    describe_output_endings(help);
    buffer_add_string(help, "\nExamples:\n"
                            "  sudo stackwell record -o profile.html -- python3 app.py\n"
                            "  sudo stackwell record -p 1234 -d 10\n"
                            "  sudo stackwell record -a -o cpu.svg -- sleep 10\n"
                            "  sudo stackwell record -a --push http://localhost:4040\n");
}

static bool parse_count(const char *flag, const char *text, uint64_t limit, uint64_t *count,
                        struct error *error)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    *count = (uint64_t)number;
    return (number > 0 && *count <= limit && !*end) ||
           fail_usage(error, "For example: -F 999, or -c 10000",
                      "%s needs a positive whole number, not '%s'", flag, text);
}

static bool is_only_target(const struct target *target, enum target_kind kind, struct error *error)
{
    return target->kind == TARGET_COMMAND || (target->kind == kind && kind != TARGET_CGROUP) ||
           fail_usage(error, "Give only one of them.", "-p, --cgroup and -a each name the target");
}

static bool target_set_caller(struct target *target, struct error *error)
{
    pid_t pid;
    if (!is_only_target(target, TARGET_CALLER, error) || !caller_connect(&pid, error))
        return false;
    target->kind = TARGET_CALLER;
    vector_push(&target->pids.ids, pid);
    return true;
}

static bool apply(struct record_options *options, int option, char *value, struct error *error)
{
    struct target *target = &options->config.target;
    switch (option) {
    case 'p':
        return is_only_target(target, TARGET_PROCESSES, error) &&
               target_add_processes(target, value, error);
    case OPTION_CGROUP:
        return is_only_target(target, TARGET_CGROUP, error) &&
               target_set_cgroup(target, value, error);
    case 'a':
        if (!is_only_target(target, TARGET_MACHINE, error))
            return false;
        target->kind = TARGET_MACHINE;
        return true;
    case 'o':
        vector_push(&options->config.outputs, value);
        return true;
    case 'e':
        vector_push(&options->config.events, value);
        return true;
    case OPTION_WALL:
        vector_push(&options->config.events, WALL_EVENT);
        return true;
    case 'F':
        options->config.rate.frequency_given = true;
        return parse_count("-F", value, SECOND, &options->config.rate.frequency, error);
    case 'c':
        return parse_count("-c", value, INT64_MAX - 1, &options->config.rate.period, error);
    case 'd':
        return parse_duration(value, &options->config.duration) ||
               fail_usage(error, "For example: -d 10, -d 0.5 or -d 2m",
                          "-d needs a positive number of seconds, not '%s'", value);
    case OPTION_TO:
        options->config.format = value;
        return true;
    case OPTION_EXTRA_OUTPUT:
        options->config.extra_output = value;
        return true;
    case OPTION_CALLER_ALONE:
        target->is_one_program = true;
        return true;
    case OPTION_SAMPLES_ONLY:
        options->config.samples_only = true;
        return true;
    case OPTION_NO_SOURCE:
        options->config.no_source = true;
        return true;
    case OPTION_SAMPLER:
        options->config.sampler = value;
        return sampler_check_name(value, error);
    case OPTION_SCHED:
        options->config.scheduling = true;
        return true;
    case OPTION_IDLE:
        options->config.include_idle = true;
        return true;
    case OPTION_AS_ROOT:
        options->config.as_root = true;
        return true;
    case 'h':
        options->help = true;
        return true;
    case OPTION_SERVE:
        options->config.sampler = signal_sampler.name;
        return target_set_caller(target, error);
    case 'g':
    case OPTION_CALL_GRAPH:
        return true;
    default:
        if (is_push_option(option))
            return apply_push_option(&options->config.push, option, value, error);
        return apply_filter_option(&options->config.filters, option, value, error);
    }
}

bool record_options_parse(int count, char **arguments, struct record_options *options,
                          struct error *error)
{
    static const struct option known[] = {
        {"pid", required_argument, NULL, 'p'},
        {"cgroup", required_argument, NULL, OPTION_CGROUP},
        {"all-cpus", no_argument, NULL, 'a'},
        {"output", required_argument, NULL, 'o'},
        {"to", required_argument, NULL, OPTION_TO},
        {"freq", required_argument, NULL, 'F'},
        {"duration", required_argument, NULL, 'd'},
        {"event", required_argument, NULL, 'e'},
        {"count", required_argument, NULL, 'c'},
        {"sched", no_argument, NULL, OPTION_SCHED},
        {"wall", no_argument, NULL, OPTION_WALL},
        {"idle", no_argument, NULL, OPTION_IDLE},
        {"sampler", required_argument, NULL, OPTION_SAMPLER},
        {"as-root", no_argument, NULL, OPTION_AS_ROOT},
        {"all-frames", no_argument, NULL, OPTION_ALL_FRAMES},
        {"lines", no_argument, NULL, OPTION_LINES},
        {"arguments", no_argument, NULL, OPTION_ARGUMENTS},
        {"no-source", no_argument, NULL, OPTION_NO_SOURCE},
        {"source-path", required_argument, NULL, OPTION_SOURCE_PATH},
        {"call-graph", required_argument, NULL, OPTION_CALL_GRAPH},
        {"serve", no_argument, NULL, OPTION_SERVE},
        {"extra-output", required_argument, NULL, OPTION_EXTRA_OUTPUT},
        {"caller-alone", no_argument, NULL, OPTION_CALLER_ALONE},
        {"samples-only", no_argument, NULL, OPTION_SAMPLES_ONLY},
        {"help", no_argument, NULL, 'h'},
        PUSH_OPTIONS,
        CONTINUOUS_PUSH_OPTIONS,
        {0},
    };
    for (int option; (option = next_option(count, arguments, "+:p:ao:F:d:e:c:gh", known, error)) !=
                     OPTIONS_END;)
        if (!apply(options, option, optarg, error))
            return false;
    if (!complete_push_options(&options->config.push, error))
        return false;
    options->config.command = optind < count ? arguments + optind : NULL;
    return options->help || options->config.command ||
           options->config.target.kind != TARGET_COMMAND ||
           fail_usage(error, "For example: stackwell record -o profile.html -- python3 app.py",
                      "record needs a command, -p PID, --cgroup PATH or -a");
}

void record_options_free(struct record_options *options)
{
    recorder_config_free(&options->config);
}
