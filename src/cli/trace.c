/* stackwell trace: records every call of a command's hooked functions, then writes the outputs. */
#include "cli/options/record.h"
#include "formats/format.h"
#include "recorder/files/file_consumer.h"
#include "sources/calls/tracing.h"
#include "ui/call_log.h"

#include <string.h>
#include <unistd.h>

enum {
    OPTION_ONLY = FIRST_COMMAND_OPTION,
    OPTION_TIMELINE,
    OPTION_PRINT,
    OPTION_TO,
    OPTION_AS_ROOT,
    OPTION_NO_SOURCE,
};

static void describe(struct buffer *help)
{
    buffer_add_string(
        help,
        "Usage: stackwell trace [OPTIONS] -- COMMAND [ARGUMENTS]\n"
        "\n"
        "Counts and times every call in a program, with its threads and children: of Python\n"
        "functions, of .NET methods, and of native code that was compiled with\n"
        "-finstrument-functions or -pg. Exits with the command's status.\n"
        "\n"
        "Options:\n"
        "  -o, --output OUT     where to write; the ending picks the format; may be repeated\n"
        "                       (default stackwell.data)\n"
        "  --to FORMAT          the format, whatever the ending\n"
        "  --only GLOB          trace only the functions whose name, module or Python file\n"
        "                       matches; may be repeated\n"
        "  --timeline           keep each entry and exit with its time, and not just the sums\n"
        "  --print              show each entry and exit on standard error as it happens\n"
        "  --only-module GLOB   trace all, but show only these modules in the outputs\n"
        "  --as-root            under sudo, run the command as root and not as you\n"
        "  --arguments          put the command's arguments into all outputs, not only .data\n"
        "  --no-source          leave source code out of recordings and pages\n"
        "\n");
    describe_output_endings(help);
    buffer_add_string(help, "\nExamples:\n"
                            "  stackwell trace -- python3 app.py\n"
                            "  stackwell report --only-module 'myext*' --graph\n"
                            "  stackwell trace --timeline -o calls.trace.json -- ./program\n"
                            "  stackwell trace --print --only 'parse_*' -- ./program\n");
}

static bool add_pattern(struct tracing *tracing, const char *pattern, struct error *error)
{
    vector_push(&tracing->only, pattern);
    return (*pattern && !strchr(pattern, '\n')) ||
           fail_usage(error, "For example: --only 'parse_*'", "--only needs a pattern of one line");
}

static bool apply(struct record_options *options, struct call_log *log, int option,
                  struct error *error)
{
    switch (option) {
    case 'o':
        vector_push(&options->config.outputs, optarg);
        return true;
    case OPTION_TO:
        options->config.format = optarg;
        return true;
    case OPTION_ONLY:
        return add_pattern(&options->config.tracing, optarg, error);
    case OPTION_PRINT:
        options->config.tracing.listener = &log->listener;
        return true;
    case OPTION_TIMELINE:
        options->config.tracing.timeline = true;
        return true;
    case OPTION_AS_ROOT:
        options->config.as_root = true;
        return true;
    case OPTION_NO_SOURCE:
        options->config.no_source = true;
        return true;
    case 'h':
        options->help = true;
        return true;
    default:
        return apply_filter_option(&options->config.filters, option, optarg, error);
    }
}

static bool parse(int count, char **arguments, struct record_options *options, struct call_log *log,
                  struct error *error)
{
    static const struct option known[] = {
        {"output", required_argument, NULL, 'o'},
        {"to", required_argument, NULL, OPTION_TO},
        {"only", required_argument, NULL, OPTION_ONLY},
        {"timeline", no_argument, NULL, OPTION_TIMELINE},
        {"print", no_argument, NULL, OPTION_PRINT},
        {"only-module", required_argument, NULL, OPTION_ONLY_MODULE},
        {"as-root", no_argument, NULL, OPTION_AS_ROOT},
        {"arguments", no_argument, NULL, OPTION_ARGUMENTS},
        {"no-source", no_argument, NULL, OPTION_NO_SOURCE},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option;
         (option = next_option(count, arguments, "+:o:h", known, error)) != OPTIONS_END;)
        if (!apply(options, log, option, error))
            return false;
    options->config.command = optind < count ? arguments + optind : NULL;
    return options->help || options->config.command ||
           fail_usage(error, "For example: stackwell trace -- python3 app.py",
                      "trace needs a command: hooks cannot be added to a running process");
}

static int run(int count, char **arguments)
{
    CLEANUP(record_options_free) struct record_options options = {.config.traces_calls = true};
    CLEANUP(call_log_free) struct call_log log;
    struct error error;
    fill_closed_standard_descriptors();
    call_log_init(&log, STDERR_FILENO);
    if (!parse(count, arguments, &options, &log, &error))
        return print_failure(&error);
    if (options.help)
        return print_help(&trace_command);
    int status;
    record_to_files(&options.config, &status, &error);
    return status;
}

const struct command trace_command = {
    .name = "trace",
    .summary = "count and time every call in a command",
    .describe = describe,
    .run = run,
};
