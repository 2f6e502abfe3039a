/* stackwell dump: prints what every thread of a process is doing, once. */
#include "base/system.h"
#include "cli/dump/text.h"
#include "cli/options/filters.h"
#include "sources/merge.h"
#include "sources/ptrace/thread_dump.h"
#include "sources/ptrace/tracked_threads.h"
#include "sources/target/target.h"

#include <stdio.h>

#define NAMING_PATIENCE (3 * SECOND)

enum {
    OPTION_JSON = FIRST_COMMAND_OPTION
};

struct dump_options {
    struct target target;
    bool as_json, all_frames, arguments, help;
};

static void dump_options_free(struct dump_options *options)
{
    target_free(&options->target);
}

static void describe(struct buffer *help)
{
    buffer_add_string(
        help, "Usage: stackwell dump -p PID[,PID] [OPTIONS]\n"
              "\n"
              "Prints the state and the stack of every thread, innermost frame first: Python,\n"
              ".NET and native frames, and for root the kernel's. A blocked thread is not woken,\n"
              "so it also works on a deadlock. A running one is stopped for a moment.\n"
              "\n"
              "Options:\n"
              "  -p, --pid PID[,PID]  the processes\n"
              "  --all-frames         also show the interpreter's own frames\n"
              "  --arguments          also show the command's arguments, which can hold secrets\n"
              "  --json               the same for programs\n");
}

static bool parse(int count, char **arguments, struct dump_options *options, struct error *error)
{
    static const struct option known[] = {
        {"pid", required_argument, NULL, 'p'},
        {"all-frames", no_argument, NULL, OPTION_ALL_FRAMES},
        {"arguments", no_argument, NULL, OPTION_ARGUMENTS},
        {"json", no_argument, NULL, OPTION_JSON},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option;
         (option = next_option(count, arguments, ":p:h", known, error)) != OPTIONS_END;) {
        if (option == OPTION_INVALID ||
            (option == 'p' && !target_add_processes(&options->target, optarg, error)))
            return false;
        options->all_frames |= option == OPTION_ALL_FRAMES;
        options->arguments |= option == OPTION_ARGUMENTS;
        options->as_json |= option == OPTION_JSON;
        options->help |= option == 'h';
    }
    return options->help || (optind == count && options->target.pids.ids.count) ||
           fail_usage(error, "For example: stackwell dump -p 1234",
                      "dump needs -p PID, and takes no command");
}

static bool ignore_event(struct sink *sink, const struct event *event, struct error *error)
{
    (void)sink, (void)event, (void)error;
    return true;
}

static void await_names(struct resolver *resolver)
{
    for (bool told = false; !resolver_await_names(resolver, NAMING_PATIENCE); told = true)
        if (!told)
            fputs("stackwell: reading debug information\n", stderr);
}

static bool dump_process(int32_t pid, const struct dump_options *options, struct buffer *out,
                         struct error *error)
{
    CLEANUP(profile_free_indirect) struct profile *profile = profile_new();
    struct resolver_options settings = watch_resolver_options();
    settings.wall_offset = clock_nanoseconds(CLOCK_REALTIME) - kernel_clock();
    struct sink sink = {ignore_event};
    struct resolver *resolver = resolver_new(profile, &sink, &settings);
    CLEANUP(thread_survey_free) struct thread_survey survey = {0};
    bool surveyed = survey_process(pid, resolver, profile, &survey, error);
    await_names(resolver);
    resolver_free(resolver);
    /* At a space, since a program that sets its own title puts all of it into the first word. */
    if (surveyed && !options->arguments)
        survey.command[strcspn(survey.command, " ")] = '\0';
    if (surveyed)
        (options->as_json ? dump_add_json : dump_add_text)(out, profile, &survey,
                                                           options->all_frames);
    return surveyed;
}

/* One process that cannot be read does not keep the others from being shown. */
static int run(int count, char **arguments)
{
    CLEANUP(dump_options_free) struct dump_options options = {0};
    struct error error;
    if (!procfs_check(&error) || !parse(count, arguments, &options, &error))
        return print_failure(&error);
    if (options.help)
        return print_help(&dump_command);
    CLEANUP(buffer_free) struct buffer out = {0};
    int status = STATUS_OK;
    vector_for_each (pid, &options.target.pids.ids)
        if (!dump_process(*pid, &options, &out, &error))
            status = print_failure(&error);
    return out.size && print_output(&out) != STATUS_OK ? STATUS_FAILED : status;
}

const struct command dump_command = {
    .name = "dump",
    .summary = "print the stack and state of every thread of a process",
    .describe = describe,
    .run = run,
};
