#include "cli/filter_options.h"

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
    default:
        return false;
    }
}

void describe_filter_options(struct buffer *help)
{
    buffer_add_string(
        help, "Filters:\n"
              "  --event NAME        use this event, not the first one with samples\n"
              "  --pid N[,N]         keep these processes\n"
              "  --thread GLOB       keep the threads with such a name or id\n"
              "  --time FROM-TO      keep these seconds from the start; either end is optional\n"
              "  --focus RE          keep the stacks that hold a matching function\n"
              "  --hide RE           drop matching functions; their time goes to the caller\n"
              "  --only-module GLOB  drop the frames of all other libraries and Python files\n"
              "  --all-frames        also show the interpreter's own frames\n"
              "  --lines             tell source lines apart\n");
}
