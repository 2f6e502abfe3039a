/* The FILTERS of the command line, for every command that reads a profile. */
#pragma once

#include "cli/command.h"

enum filter_option {
    OPTION_EVENT = 0x100,
    OPTION_PID,
    OPTION_THREAD,
    OPTION_TIME,
    OPTION_STATE,
    OPTION_FOCUS,
    OPTION_HIDE,
    OPTION_ONLY_MODULE,
    OPTION_ALL_FRAMES,
    OPTION_LINES,
    OPTION_SOURCE_PATH,
    OPTION_ARGUMENTS,
    FIRST_COMMAND_OPTION /* where a command's own long options start */
};

/* Rows for a command's table of long options. */
// clang-format off
#define FILTER_OPTIONS                                            \
    {"event", required_argument, NULL, OPTION_EVENT},             \
    {"pid", required_argument, NULL, OPTION_PID},                 \
    {"thread", required_argument, NULL, OPTION_THREAD},           \
    {"time", required_argument, NULL, OPTION_TIME},               \
    {"state", required_argument, NULL, OPTION_STATE},             \
    {"focus", required_argument, NULL, OPTION_FOCUS},             \
    {"hide", required_argument, NULL, OPTION_HIDE},               \
    {"only-module", required_argument, NULL, OPTION_ONLY_MODULE}, \
    {"all-frames", no_argument, NULL, OPTION_ALL_FRAMES},         \
    {"source-path", required_argument, NULL, OPTION_SOURCE_PATH}, \
    {"arguments", no_argument, NULL, OPTION_ARGUMENTS},           \
    {"lines", no_argument, NULL, OPTION_LINES}
// clang-format on

/* For what a command's own switch leaves over. OPTION_INVALID fails, keeping its error. */
bool apply_filter_option(struct filters *filters, int option, const char *value,
                         struct error *error);
void describe_filter_options(struct buffer *help);
/* Without --event and --pid, which choose what `top` records, and without --time. */
void describe_live_filter_options(struct buffer *help);
