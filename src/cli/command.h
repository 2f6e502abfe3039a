/* What every command shares: its row in the table of main.c, its options and its messages. */
#pragma once

#include "base/buffer.h"
#include "base/system.h"
#include "ui/messages.h"

#include <getopt.h>

struct command {
    const char *name;
    const char *summary; /* one line for the list of commands */
    void (*describe)(struct buffer *help);
    /* arguments[0] is the command's name. Gives the exit status. */
    int (*run)(int count, char **arguments);
};

extern const struct command convert_command;
extern const struct command diff_command;
extern const struct command doctor_command;
extern const struct command dump_command;
extern const struct command record_command;
extern const struct command top_command;
extern const struct command report_command, trace_command;

/* These print, and give the exit status to end with. */
int print_help(const struct command *command);
int print_output(const struct buffer *text);

enum {
    OPTIONS_END = -1,
    OPTION_INVALID = '?'
};

/*
 * getopt_long(), with its complaints put into `error` when it gives OPTION_INVALID. Start `letters`
 * with ":", or with "+:" to stop at the first operand.
 */
int next_option(int count, char **arguments, const char *letters, const struct option *options,
                struct error *error);

/* Seconds, or with a unit: 500ms, 2m, 1h. False unless it is positive. Gives nanoseconds. */
bool parse_duration(const char *text, uint64_t *duration);
