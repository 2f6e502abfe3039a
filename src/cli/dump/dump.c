/* stackwell dump: prints what every thread of a process is doing, once. */
#include "base/system.h"
#include "cli/dump/text.h"
#include "cli/options/groups.h"
#include "sources/ptrace/thread_dump.h"
#include "sources/target/target.h"

#include <stdio.h>

#define NAMING_PATIENCE (3 * SECOND)

struct dump_options {
    struct target *target;
    bool as_json, all_frames, arguments, locals;
};

static bool read_processes(void *settings, const char *text, struct error *error)
{
    struct dump_options *options = settings;
    return target_add_processes(options->target, text, error);
}

static const struct option_row own_options[] = {
    {"-p, --pid PID[,PID]", "the processes", READ_BY(read_processes)},
    {"--all-frames", "also show the interpreter's own frames",
     INTO(struct dump_options, all_frames)},
    {"--arguments", "also show the command's arguments, which can hold secrets",
     INTO(struct dump_options, arguments)},
    {"--locals", "also show the arguments and variables of Python frames, which can hold secrets",
     INTO(struct dump_options, locals)},
    {"--json", "the same for programs", INTO(struct dump_options, as_json)},
    {0},
};

static bool parse(char **arguments, struct dump_options *options, struct error *error)
{
    char **operands;
    if (!parse_options(&dump_command, arguments, options, &operands, error))
        return false;
    return (!*operands && options->target->pids.ids.count) ||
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
    struct resolver_options settings = {.architecture = architecture_of_host(),
                                        .wall_offset = wall_clock_offset(),
                                        .walks_interpreters = true,
                                        .requests_names_early = true};
    struct sink sink = {ignore_event};
    struct resolver *resolver = resolver_new(profile, &sink, &settings);
    CLEANUP(thread_dump_free) struct thread_dump dump = {0};
    bool is_taken = thread_dump_take(pid, resolver, profile, options->locals, &dump, error);
    CLEANUP(task_dump_free)
    task_dump tasks =
        task_dump_take(pid, resolver_interpreter(resolver, pid), profile, options->locals);
    await_names(resolver);
    resolver_free(resolver);
    /* At a space, since a program that sets its own title puts all of it into the first word. */
    if (is_taken && !options->arguments)
        dump.command[strcspn(dump.command, " ")] = '\0';
    profile_name_remaining_frames(profile);
    CLEANUP(caption_paths_free)
    struct caption_paths stacks = {profile, .lines = true,
                                   .hides_interpreter = !options->all_frames};
    if (is_taken)
        (options->as_json ? dump_add_json : dump_add_text)(out, &stacks, &dump, &tasks);
    return is_taken;
}

/* One process that cannot be read does not keep the others from being shown. */
static int run(char **arguments)
{
    CLEANUP(target_free) struct target target = {0};
    struct dump_options options = {.target = &target};
    struct error error;
    if (!procfs_check(&error) || !parse(arguments, &options, &error))
        return print_failure(&error);
    CLEANUP(buffer_free) struct buffer out = {0};
    int status = STATUS_OK;
    vector_for_each (pid, &target.pids.ids)
        if (!dump_process(*pid, &options, &out, &error))
            status = print_failure(&error);
    return out.size && print_output(&out) != STATUS_OK ? STATUS_FAILED : status;
}

const struct command dump_command = {
    .name = "dump",
    .summary = "print the stack and state of every thread of a process",
    .run = run,
    .options =
        (const struct option_group[]){{"Options", own_options, 0}, {NULL, symfs_option, 0}, {0}},
    .usage = "Usage: stackwell dump -p PID[,PID] [OPTIONS]\n"
             "\n"
             "Prints the state and the stack of every thread, innermost frame first: Python,\n"
             ".NET and native frames, and for root the kernel's. A blocked thread is not woken,\n"
             "so it also works on a deadlock. A running one is stopped for a moment.\n"
             "Then come Python's asyncio tasks and greenlets, each under the one that awaits it.\n",
};
