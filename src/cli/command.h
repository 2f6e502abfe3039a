/* A command: its row in the table of main.c, its options and its help. */
#pragma once

#include "base/buffer.h"
#include "base/system.h"
#include "cli/options/option.h"
#include "ui/messages.h"

struct command {
    const char *name;
    const char *summary; /* one line for the list of commands; NULL leaves it out of that */
    /* arguments[0] is the command's name, and a NULL follows the last. Gives the exit status. */
    int (*run)(char **arguments);
    const struct option_group *options;
    bool runs_program; /* options end at the first operand, since the rest is the program's */
    /* If set, it gets each operand in its place among the options, and none is left over. */
    void (*take_operand)(void *settings, const char *operand);
    const char *invocation; /* what the user has typed, if that is not `stackwell NAME` */

    /* The help has these, with the options after the first. The last two may be NULL. */
    const char *usage;
    void (*describe_formats)(struct buffer *help);
    const char *examples;
};

extern const struct command convert_command, diff_command, doctor_command, dump_command,
    python_command, record_command, report_command, top_command, trace_command;

/*
 * Fills in `settings`, which borrow the arguments, and points `operands` at the other words, up to
 * a NULL. Given --help, it prints the help and exits.
 */
bool parse_options(const struct command *command, char **arguments, void *settings,
                   char ***operands, struct error *error);

/* These print, and give the exit status to end with. */
int print_help(const struct command *command);
int print_output(const struct buffer *text);

/* Whether to use the browser, and not plain text. Warns if only the terminfo entry is missing. */
bool may_browse(void);
