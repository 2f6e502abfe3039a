/* stackwell record: samples a target into files, or for a server. */
#include "cli/options/groups.h"
#include "recorder/caller.h"
#include "recorder/files/file_consumer.h"
#include "recorder/push_consumer.h"
#include "recorder/window/window_consumer.h"
#include "sources/sampler.h"

static bool serve_caller(void *settings, const char *none, struct error *error)
{
    (void)none;
    struct recorder_config *config = settings;
    pid_t pid;
    if (!caller_connect(&pid, error))
        return false;
    config->sources.sampler = signal_sampler.name;
    config->target.kind = TARGET_CALLER;
    vector_push(&config->target.pids.ids, pid);
    return true;
}

static bool count_calls(void *settings, const char *none, struct error *error)
{
    (void)none, (void)error;
    struct recorder_config *config = settings;
    config->sources.wanted |= GIVES_CALLS;
    return true;
}

static bool check_calls(const struct recorder_config *config, struct error *error)
{
    if (config->target.kind != TARGET_CALLER)
        return fail_usage(error, "Use `stackwell trace -- COMMAND`.",
                          "record does not count calls");
    return (config->sources.wanted == GIVES_CALLS && !config->events.count &&
            !config->rate.frequency_given) ||
           fail_usage(error, "Give each a region of its own, since the hooks distort the others.",
                      "calls cannot be counted together with a frequency, waiting time or memory");
}

/* How libstackwell.so and the gperftools drop-in start the recorder of a region. */
static const struct option_row region_options[] = {
    {"--serve", NULL, READ_BY(serve_caller)},
    {"--calls", NULL, READ_BY(count_calls)},
    {"--extra-output OUT", NULL, INTO(struct recorder_config, outputs.extra_path)},
    {"--unlisted OUT", NULL, INTO(struct recorder_config, outputs.unlisted)},
    {"--only-addresses", NULL, INTO(struct recorder_config, outputs.only_addresses)},
    {"--caller-alone", NULL, INTO(struct recorder_config, target.is_one_program)},
    {"--samples-only", NULL, INTO(struct recorder_config, samples_only)},
    {0},
};

static bool read_window(void *settings, const char *text, struct error *error)
{
    struct recorder_config *config = settings;
    return parse_duration(text, &config->window) ||
           fail_usage(error, "For example: --last 30, --last 500ms or --last 5m",
                      "--last needs a positive number of seconds, not '%s'", text);
}

static const struct option_row window_options[] = {
    {"--last TIME",
     "keep only so much, in memory; write it at the end, and on each SIGUSR2 as NAME.1.ENDING "
     "and so on",
     READ_BY(read_window)},
    {0},
};

static bool check_window(const struct recorder_config *config, struct error *error)
{
    if (config->push.url)
        return fail_usage(error, "Run a second `stackwell record` for one of them.",
                          "--push sends all of the time, so it cannot go with --last");
    return !(config->sources.wanted & (GIVES_BLOCKS | GIVES_CALLS)) ||
           fail_usage(error, "Record all of it, and choose a part with `stackwell report --time`.",
                      "--last cannot go with --memory, whose peak and leaks rest on every "
                      "allocation since the start");
}

static const struct option_row kernel_view_options[] = {
    {"--trace-compass",
     "--sched -a, and system calls, timers, packets, disks and pages, for Trace Compass's views",
     INTO(struct recorder_config, kernel_views)},
    {0},
};

/* Trace Compass knows a thread only by the switch that has brought it onto its CPU. */
static bool widen_for_kernel_views(struct recorder_config *config, struct error *error)
{
    if (config->target.kind != TARGET_COMMAND && config->target.kind != TARGET_MACHINE)
        return fail_usage(error, "Leave out -p or --cgroup, and choose the threads in its views.",
                          "--trace-compass records the whole machine");
    config->target.kind = TARGET_MACHINE;
    config->scheduling = true;
    return true;
}

static bool parse(char **arguments, struct recorder_config *config, struct error *error)
{
    char **command;
    if (!parse_options(&record_command, arguments, config, &command, error))
        return false;
    if (config->sources.wanted & GIVES_CALLS && !check_calls(config, error))
        return false;
    if (config->window && !check_window(config, error))
        return false;
    if (config->kernel_views && !widen_for_kernel_views(config, error))
        return false;
    config->command = *command ? command : NULL;
    return config->command || config->target.kind != TARGET_COMMAND ||
           fail_usage(error, "For example: stackwell record -o profile.html -- python3 app.py",
                      "record needs a command, -p PID, --cgroup PATH or -a");
}

static int record(struct recorder_config *config, struct error *error)
{
    if (config->window)
        return record_window(config, error);
    return config->push.url ? record_and_push(config, error) : record_to_files(config, error);
}

static int run(char **arguments)
{
    CLEANUP(recorder_config_free) struct recorder_config config = {0};
    struct error error;
    fill_closed_standard_descriptors();
    int status =
        parse(arguments, &config, &error) ? record(&config, &error) : print_failure(&error);
    if (config.target.kind == TARGET_CALLER)
        caller_reply(*error.cause ? &error : NULL, NULL);
    return status;
}

static const struct option_group groups[] = {
    {"Target; with one of these, a command only sets how long to record", target_options, 0},
    {"Options", output_options, offsetof(struct recorder_config, outputs)},
    {NULL, run_options, 0},
    {NULL, symfs_option, 0},
    {NULL, window_options, 0},
    {NULL, region_options, 0},
    {"Sampling", sampling_options, 0},
    {NULL, memory_options, 0},
    {NULL, event_options, 0},
    {NULL, kernel_view_options, 0},
    OUTPUT_FILTER_GROUPS(offsetof(struct recorder_config, filters)),
    {"For Grafana Pyroscope", push_options, offsetof(struct recorder_config, push)},
    {NULL, continuous_push_options, offsetof(struct recorder_config, push)},
    {0},
};

const struct command record_command = {
    .name = "record",
    .summary = "sample a command, running processes or the whole machine",
    .run = run,
    .options = groups,
    .runs_program = true,
    .usage =
        "Usage: stackwell record [OPTIONS] -- COMMAND [ARGUMENTS]\n"
        "       stackwell record [OPTIONS] (-p PID[,PID] | --cgroup PATH | -a) [-- sleep 10]\n"
        "\n"
        "Samples the stacks of a program, with its threads and children, until it ends or you\n"
        "press Ctrl-C. Besides native and kernel code, it names that of Python, .NET, Node.js,\n"
        "Java and Go. Without -o or --push, it writes " DEFAULT_RECORDING ". After -d a command\n"
        "runs on. Exits with the command's status.\n",
    .describe_formats = describe_output_endings,
    .examples = "  sudo stackwell record -o profile.html -- python3 app.py\n"
                "  stackwell record --memory -o heap.html -- python3 app.py\n"
                "  sudo stackwell record -p 1234 -d 10\n"
                "  sudo stackwell record -p 1234 --wall --last 1m\n"
                "  sudo stackwell record -a -o cpu.svg -- sleep 10\n"
                "  sudo stackwell record -a --push http://localhost:4040\n",
};
