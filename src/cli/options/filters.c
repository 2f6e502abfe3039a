/* The FILTERS of the command line. */
#include "analysis/filter/filters.h"
#include "cli/options/groups.h"

#include <sys/stat.h>

static bool read_pids(void *filters, const char *text, struct error *error)
{
    return filters_add_pids(filters, text, error) || fail_within(error, "--pid");
}

static bool read_time(void *filters, const char *text, struct error *error)
{
    return filters_set_time(filters, text, error) || fail_within(error, "--time");
}

const struct option_row selection_options[] = {
    {"--event NAME", "use this event, not the first one with samples", INTO(struct filters, event),
     .only_once = "Events are never added together. Choose one."},
    {"--pid N[,N]", "keep these processes", READ_BY(read_pids)},
    {"--time FROM-TO", "keep these seconds from the start; either end is optional",
     READ_BY(read_time)},
    {0},
};

static bool read_states(void *filters, const char *text, struct error *error)
{
    return filters_add_states(filters, text, error) || fail_within(error, "--state");
}

static bool read_condition(void *filters, const char *text, struct error *error)
{
    return filters_add_condition(filters, text, error) || fail_within(error, "--where");
}

static bool read_focus(void *settings, const char *text, struct error *error)
{
    struct filters *filters = settings;
    return pattern_list_add(&filters->focus, text, error) || fail_within(error, "--focus");
}

static bool read_hide(void *settings, const char *text, struct error *error)
{
    struct filters *filters = settings;
    return pattern_list_add(&filters->hide, text, error) || fail_within(error, "--hide");
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool read_source_path(void *settings, const char *text, struct error *error)
{
    struct filters *filters = settings;
    const char *equals = strchr(text, '=');
    if (!is_folder(text) && !(equals && is_folder(equals + 1)))
        return fail_usage(error, "For example: --source-path ~/app, or --source-path /build=src",
                          "--source-path: %s is not a folder", equals ? equals + 1 : text);
    vector_push(&filters->source_paths, text);
    return true;
}

const struct option_row filter_options[] = {
    {"--thread GLOB", "keep the threads with such a name or id", INTO(struct filters, threads)},
    {"--state STATE",
     "of --wall, keep running or waiting time, or one kind of waiting: sleep, io, lock, gil, "
     "child, run-queue, ...",
     READ_BY(read_states)},
    {"--where KEY=GLOB",
     "keep the samples with such a value of a label, a tracepoint's field, or process, pid, "
     "thread, cpu, module, package or file",
     READ_BY(read_condition)},
    {"--focus RE", "keep the stacks that hold a matching function", READ_BY(read_focus)},
    {"--hide RE", "drop matching functions; their time goes to the caller", READ_BY(read_hide)},
    {"--only-module GLOB", "drop the frames of all other libraries and Python files",
     INTO(struct filters, modules)},
    {"--all-frames", "also show the interpreter's own frames", INTO(struct filters, all_frames)},
    {"--lines", "tell source lines apart", INTO(struct filters, lines)},
    {"--source-path DIR", "look for source files here too; OLD=NEW replaces a prefix",
     READ_BY(read_source_path)},
    {0},
};

const struct option_row arguments_option[] = {
    {"--arguments", "show the command's arguments, which can hold secrets",
     INTO(struct filters, arguments)},
    {0},
};

static bool read_groups(void *filters, const char *text, struct error *error)
{
    return filters_add_groups(filters, text, error) || fail_within(error, "--by");
}

const struct option_row grouping_options[] = {
    {"--by KEY[,KEY]", "group the samples by these keys, which are those of --where",
     READ_BY(read_groups)},
    {"--sort KEY[,KEY]", "the same, as in perf", READ_BY(read_groups)},
    {0},
};
