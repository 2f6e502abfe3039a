/* Prints a command's help, made from its rows, and its output. packaging/ parses the help. */
#include "cli/command.h"

#include "io/stream.h"
#include "ui/browser/terminal.h"

#include <errno.h>
#include <unistd.h>

enum {
    HELP_COLUMN = 23,
    HELP_WIDTH = 92,
};

/* The length of the words at the start of `text` that fit beside an option. */
static int line_length(const char *text)
{
    size_t length = strcspn(text, "\n");
    size_t room = HELP_WIDTH - HELP_COLUMN;
    const char *space = length > room ? memrchr(text, ' ', room + 1) : NULL;
    return (int)(space ? (size_t)(space - text) : length);
}

static void describe_option(struct buffer *help, const struct option_row *row)
{
    int column = (int)strlen(row->syntax) + 2;
    buffer_printf(help, "  %s", row->syntax);
    if (column + 2 > HELP_COLUMN) {
        buffer_add_byte(help, '\n');
        column = 0;
    }
    for (const char *text = row->help; *text; column = 0) {
        int length = line_length(text);
        buffer_printf(help, "%*s%.*s\n", HELP_COLUMN - column, "", length, text);
        text += length + (text[length] != '\0');
    }
}

int print_help(const struct command *command)
{
    CLEANUP(buffer_free) struct buffer help = {0};
    buffer_add_string(&help, command->usage);
    for (const struct option_group *group = command->options; group->rows; group++) {
        if (group->title)
            buffer_printf(&help, "\n%s:\n", group->title);
        for (const struct option_row *row = group->rows; row->syntax; row++)
            if (row->help)
                describe_option(&help, row);
    }
    if (command->describe_formats) {
        buffer_add_byte(&help, '\n');
        command->describe_formats(&help);
    }
    if (command->examples)
        buffer_printf(&help, "\nExamples:\n%s", command->examples);
    return print_output(&help);
}

int print_output(const struct buffer *text)
{
    if (write_all(STDOUT_FILENO, text->bytes, text->size))
        return STATUS_OK;
    /* As with `| head`: whoever was reading has all that they wanted. */
    if (errno == EPIPE)
        return STATUS_OK;
    struct error error;
    fail_to_write(&error, "standard output");
    return print_failure(&error);
}

bool may_browse(void)
{
    struct error reason;
    bool usable = terminal_is_usable(&reason);
    if (*reason.cause)
        print_warning("%s", reason.cause);
    return usable;
}
