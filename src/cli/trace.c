/* stackwell trace: records every call of a program's chosen functions, then writes the outputs. */
#include "cli/options/groups.h"
#include "recorder/files/file_consumer.h"
#include "ui/call_log.h"

#include <unistd.h>

struct trace_settings {
    struct recorder_config config;
    bool prints_calls;
    struct call_log log;
};

static bool read_pattern(void *settings, const char *pattern, struct error *error)
{
    struct trace_settings *trace = settings;
    vector_push(&trace->config.sources.tracing.only, pattern);
    return (*pattern && !strchr(pattern, '\n')) ||
           fail_usage(error, "For example: --only 'parse_*'", "--only needs a pattern of one line");
}

static const struct option_row tracing_options[] = {
    {"--only GLOB",
     "trace only the functions whose name, module or Python file matches; may be repeated",
     READ_BY(read_pattern)},
    {"--probes",
     "trace native functions by probes, also in a script or a program with hooks; needs root",
     INTO(struct trace_settings, config.sources.tracing.by_probes)},
    {"--timeline", "keep each entry and exit with its time, and not just the sums",
     INTO(struct trace_settings, config.sources.tracing.timeline)},
    {"--print", "show each entry and exit on standard error as it happens",
     INTO(struct trace_settings, prints_calls)},
    {0},
};

static bool check_target(const struct recorder_config *config, struct error *error)
{
    if (config->sources.tracing.by_probes && !config->sources.tracing.only.count)
        return fail_usage(error, "For example: --probes --only 'parse_*'",
                          "--probes needs --only, to choose the functions");
    if (config->target.kind == TARGET_COMMAND)
        return config->command ||
               fail_usage(error, "For example: stackwell trace -- python3 app.py",
                          "trace needs a command, or -p PID");
    if (config->command)
        return fail_usage(error, "To stop after a time, use -d.",
                          "trace takes a command or -p, and not both");
    return config->sources.tracing.only.count ||
           fail_usage(error, "For example: stackwell trace -p 1234 --only 'Shop.Cart.*' -d 10",
                      "trace -p needs --only, to choose the functions");
}

static bool parse(char **arguments, struct trace_settings *settings, struct error *error)
{
    char **command;
    if (!parse_options(&trace_command, arguments, settings, &command, error))
        return false;
    settings->config.command = *command ? command : NULL;
    settings->log = call_log_new(STDERR_FILENO, settings->config.filters.lines);
    if (settings->prints_calls)
        settings->config.sources.tracing.listener = &settings->log.listener;
    return check_target(&settings->config, error);
}

static int run(char **arguments)
{
    struct trace_settings settings = {.config.sources.wanted = GIVES_CALLS};
    struct error error;
    fill_closed_standard_descriptors();
    int status = parse(arguments, &settings, &error) ? record_to_files(&settings.config, &error)
                                                     : print_failure(&error);
    recorder_config_free(&settings.config);
    buffer_free(&settings.log.text);
    return status;
}

static const struct option_group groups[] = {
    {"Options", output_options, offsetof(struct trace_settings, config.outputs)},
    {NULL, process_option, offsetof(struct trace_settings, config)},
    {NULL, run_options, offsetof(struct trace_settings, config)},
    {NULL, symfs_option, 0},
    {"Tracing", tracing_options, 0},
    OUTPUT_FILTER_GROUPS(offsetof(struct trace_settings, config.filters)),
    {0},
};

const struct command trace_command = {
    .name = "trace",
    .summary = "count and time every call in a program",
    .run = run,
    .options = groups,
    .runs_program = true,
    .usage =
        "Usage: stackwell trace [OPTIONS] -- COMMAND [ARGUMENTS]\n"
        "       stackwell trace [OPTIONS] -p PID[,PID] --only GLOB [-d TIME]\n"
        "\n"
        "Counts and times every call in a program, with its threads and children: of Python\n"
        "functions, of .NET methods, and of native code that was compiled with\n"
        "-finstrument-functions or -pg. As root, --only also takes the functions of unmodified\n"
        "programs and libraries. -p attaches to those, or to .NET. Without -o, it "
        "writes\n" DEFAULT_RECORDING ". Exits with the command's status.\n",
    .describe_formats = describe_output_endings,
    .examples = "  stackwell trace -- python3 app.py\n"
                "  stackwell report --only-module 'myext*' --graph\n"
                "  stackwell trace --timeline -o calls.trace.json -- ./program\n"
                "  stackwell trace --print --only 'parse_*' -- ./program\n"
                "  sudo stackwell trace -p 1234 --only '*Command' -d 10\n",
};
