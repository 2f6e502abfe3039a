#include "cli/top/options.h"

#include "analysis/fading.h"
#include "cli/options/filters.h"

#define DEFAULT_HALF_LIFE (5 * SECOND)
#define INTERVAL_MIN (100 * MILLISECOND)

enum {
    OPTION_INTERVAL = FIRST_COMMAND_OPTION,
    OPTION_HALF_LIFE,
    OPTION_STDIO,
    OPTION_CGROUP,
    OPTION_SAMPLER,
    OPTION_WALL,
    OPTION_SCHED,
    OPTION_IDLE,
    OPTION_AS_ROOT,
    OPTION_CALL_GRAPH,
};

/* These are passed on to record's parser. */
// clang-format off
#define RECORDING_OPTIONS                                   \
    {"pid", required_argument, NULL, 'p'},                  \
    {"cgroup", required_argument, NULL, OPTION_CGROUP},     \
    {"all-cpus", no_argument, NULL, 'a'},                   \
    {"freq", required_argument, NULL, 'F'},                 \
    {"duration", required_argument, NULL, 'd'},             \
    {"event", required_argument, NULL, 'e'},                \
    {"count", required_argument, NULL, 'c'},                \
    {"wall", no_argument, NULL, OPTION_WALL},               \
    {"sched", no_argument, NULL, OPTION_SCHED},             \
    {"idle", no_argument, NULL, OPTION_IDLE},               \
    {"sampler", required_argument, NULL, OPTION_SAMPLER},   \
    {"as-root", no_argument, NULL, OPTION_AS_ROOT},         \
    {"call-graph", required_argument, NULL, OPTION_CALL_GRAPH}
// clang-format on

void top_options_describe(struct buffer *help)
{
    buffer_add_string(
        help,
        "Usage: stackwell top [OPTIONS] (-p PID[,PID] | --cgroup PATH | -a | -- COMMAND)\n"
        "\n"
        "Shows where the time goes right now, in the browser of `stackwell report`; ? lists the\n"
        "keys. Without a terminal it prints a table at each update. A command ends with it.\n"
        "\n"
        "Target:\n"
        "  -p, --pid PID[,PID]  running processes, and their descendants\n"
        "  --cgroup PATH        a service or a container\n"
        "  -a, --all-cpus       the whole machine\n"
        "\n"
        "Options:\n"
        "  --interval TIME      between updates (default 1s, or 2s for plain tables)\n"
        "  --half-life TIME     after which a sample weighs half (default 5s)\n"
        "  -d, --duration TIME  stop after so many seconds, or 500ms, 2m, 1h\n"
        "  --stdio              print plain tables on a terminal too\n"
        "  -F, --freq HZ        samples a second\n"
        "  -e, --event EVENT    by perf's name; may be repeated, and Tab then switches\n"
        "  -c, --count N        sample every Nth hardware or software event\n"
        "  --wall               also the time spent waiting\n"
        "  --sched              scheduling and interrupt events, without user stacks\n"
        "  --idle               with -a, keep the time that CPUs are idle\n"
        "  --sampler NAME       auto (default), bpf, signal, perf or ptrace\n"
        "  --as-root            under sudo, run the command as root and not as you\n"
        "\n");
    describe_live_filter_options(help);
    buffer_add_string(help, "\n"
                            "Examples:\n"
                            "  sudo stackwell top -p 1234\n"
                            "  stackwell top -- python3 app.py\n"
                            "  sudo stackwell top -a --interval 5 -d 1m > top.log\n");
}

static bool pass_on(struct top_options *options, int code)
{
    static const struct option shared[] = {RECORDING_OPTIONS};
    for (size_t i = 0; i < COUNT_OF(shared); i++) {
        if (shared[i].val != code)
            continue;
        vector_push(&options->passed_on, format_string("--%s", shared[i].name));
        if (shared[i].has_arg)
            vector_push(&options->passed_on, copy_string(optarg));
        return true;
    }
    return code == 'g';
}

static bool parse_time(const char *flag, const char *text, uint64_t *time, struct error *error)
{
    return parse_duration(text, time) ||
           fail_usage(error, "For example: 2, 500ms or 1m",
                      "%s needs a positive number of seconds, not '%s'", flag, text);
}

static bool apply(struct top_options *options, int option, struct error *error)
{
    switch (option) {
    case OPTION_INTERVAL:
        return parse_time("--interval", optarg, &options->interval, error) &&
               (options->interval >= INTERVAL_MIN ||
                fail_usage(error, NULL, "--interval needs 0.1 seconds or more"));
    case OPTION_HALF_LIFE:
        return parse_time("--half-life", optarg, &options->half_life, error) &&
               (options->half_life <= HALF_LIFE_MAX ||
                fail_usage(error, "For longer runs, use `stackwell record`.",
                           "--half-life can be an hour at most"));
    case OPTION_STDIO:
        options->plain = true;
        return true;
    case 'h':
        options->recording.help = true;
        return true;
    default:
        return pass_on(options, option) ||
               apply_filter_option(&options->recording.config.filters, option, optarg, error);
    }
}

bool top_options_parse(int count, char **arguments, struct top_options *options,
                       struct error *error)
{
    static const struct option known[] = {
        RECORDING_OPTIONS,
        {"interval", required_argument, NULL, OPTION_INTERVAL},
        {"half-life", required_argument, NULL, OPTION_HALF_LIFE},
        {"stdio", no_argument, NULL, OPTION_STDIO},
        {"thread", required_argument, NULL, OPTION_THREAD},
        {"state", required_argument, NULL, OPTION_STATE},
        {"focus", required_argument, NULL, OPTION_FOCUS},
        {"hide", required_argument, NULL, OPTION_HIDE},
        {"only-module", required_argument, NULL, OPTION_ONLY_MODULE},
        {"all-frames", no_argument, NULL, OPTION_ALL_FRAMES},
        {"lines", no_argument, NULL, OPTION_LINES},
        {"source-path", required_argument, NULL, OPTION_SOURCE_PATH},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    options->half_life = DEFAULT_HALF_LIFE;
    vector_push(&options->passed_on, copy_string(arguments[0]));
    bool has_target = false;
    for (int option; (option = next_option(count, arguments, "+:p:aF:d:e:c:gh", known, error)) !=
                     OPTIONS_END;) {
        has_target |= option == 'p' || option == 'a' || option == OPTION_CGROUP;
        if (!apply(options, option, error))
            return false;
    }
    if (!has_target && optind == count && !options->recording.help)
        return fail_usage(error, "For example: sudo stackwell top -a",
                          "top needs -p PID, --cgroup PATH, -a or a command");
    vector_push(&options->passed_on, copy_string("--"));
    for (int i = optind; i < count; i++)
        vector_push(&options->passed_on, copy_string(arguments[i]));
    vector_push(&options->passed_on, NULL);
    optind = 0;
    return record_options_parse((int)options->passed_on.count - 1, options->passed_on.items,
                                &options->recording, error);
}

void top_options_free(struct top_options *options)
{
    record_options_free(&options->recording);
    vector_for_each (word, &options->passed_on)
        free(*word);
    vector_free(&options->passed_on);
}
