#include "cli/options/filters.h"

#include <string.h>
#include <sys/stat.h>

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool add_source_path(struct filters *filters, const char *value, struct error *error)
{
    const char *equals = strchr(value, '=');
    if (!is_folder(value) && !(equals && is_folder(equals + 1)))
        return fail_usage(error, "For example: --source-path ~/app, or --source-path /build=src",
                          "--source-path: %s is not a folder", equals ? equals + 1 : value);
    vector_push(&filters->source_paths, value);
    return true;
}

bool apply_filter_option(struct filters *filters, int option, const char *value,
                         struct error *error)
{
    switch (option) {
    case OPTION_EVENT:
        if (filters->event)
            return fail_usage(error, "Events are never added together. Choose one.",
                              "--event is given twice");
        filters->event = value;
        return true;
    case OPTION_PID:
        return filters_add_pids(filters, value, error) || fail_within(error, "--pid");
    case OPTION_THREAD:
        vector_push(&filters->threads, value);
        return true;
    case OPTION_TIME:
        return filters_set_time(filters, value, error) || fail_within(error, "--time");
    case OPTION_STATE:
        return filters_add_states(filters, value, error) || fail_within(error, "--state");
    case OPTION_FOCUS:
        return pattern_list_add(&filters->focus, value, error) || fail_within(error, "--focus");
    case OPTION_HIDE:
        return pattern_list_add(&filters->hide, value, error) || fail_within(error, "--hide");
    case OPTION_ONLY_MODULE:
        vector_push(&filters->modules, value);
        return true;
    case OPTION_ALL_FRAMES:
        filters->all_frames = true;
        return true;
    case OPTION_LINES:
        filters->lines = true;
        return true;
    case OPTION_ARGUMENTS:
        filters->arguments = true;
        return true;
    case OPTION_SOURCE_PATH:
        return add_source_path(filters, value, error);
    default:
        return false;
    }
}

static void describe_common_filters(struct buffer *help)
{
    buffer_add_string(
        help, "  --thread GLOB       keep the threads with such a name or id\n"
              "  --state STATE       of --wall, keep running or waiting time, or one kind of\n"
              "                      waiting: sleep, io, lock, gil, child, run-queue, ...\n"
              "  --focus RE          keep the stacks that hold a matching function\n"
              "  --hide RE           drop matching functions; their time goes to the caller\n"
              "  --only-module GLOB  drop the frames of all other libraries and Python files\n"
              "  --all-frames        also show the interpreter's own frames\n"
              "  --lines             tell source lines apart\n"
              "  --source-path DIR   look for source files here too; OLD=NEW replaces a prefix\n");
}

void describe_filter_options(struct buffer *help)
{
    buffer_add_string(
        help, "Filters:\n"
              "  --event NAME        use this event, not the first one with samples\n"
              "  --pid N[,N]         keep these processes\n"
              "  --time FROM-TO      keep these seconds from the start; either end is optional\n");
    describe_common_filters(help);
    buffer_add_string(
        help, "  --arguments         show the command's arguments, which can hold secrets\n");
}

void describe_live_filter_options(struct buffer *help)
{
    buffer_add_string(help, "Filters:\n");
    describe_common_filters(help);
}
