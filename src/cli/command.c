#include "cli/command.h"

#include "base/system.h"
#include "io/stream.h"

#include <errno.h>
#include <unistd.h>

int print_help(const struct command *command)
{
    CLEANUP(buffer_free) struct buffer help = {0};
    command->describe(&help);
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

int next_option(int count, char **arguments, const char *letters, const struct option *options,
                struct error *error)
{
    opterr = 0;
    int before = optind;
    int option = getopt_long(count, arguments, letters, options, NULL);
    if (option != ':' && option != '?')
        return option;
    /* Inside a group of letters, optind has not moved on yet. */
    bool is_long = optind > before && starts_with(arguments[optind - 1], "--");
    const char letter[] = {'-', (char)optopt, '\0'};
    const char *given = is_long ? arguments[optind - 1] : letter;
    if (option == ':')
        fail_usage(error, NULL, "%s needs a value", given);
    else
        fail_usage(error, NULL, "%s has no option %.*s", arguments[0], (int)strcspn(given, "="),
                   given);
    fail_remedy(error, "See `stackwell %s --help`.", arguments[0]);
    return OPTION_INVALID;
}

bool parse_duration(const char *text, uint64_t *duration)
{
    static const struct {
        const char *suffix;
        double seconds;
    } units[] = {{"", 1}, {"s", 1}, {"ms", 1e-3}, {"m", 60}, {"h", 3600}};
    char *end;
    double number = strtod(text, &end);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        double nanoseconds = number * units[i].seconds * (double)SECOND;
        if (strcmp(end, units[i].suffix) == 0 && nanoseconds >= 1 && nanoseconds < 1e18) {
            *duration = (uint64_t)nanoseconds;
            return true;
        }
    }
    return false;
}
