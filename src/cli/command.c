#include "cli/command.h"

#include "base/system.h"
#include "base/text.h"
#include "io/stream.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

int print_help(const struct command *command)
{
    CLEANUP(buffer_free) struct buffer help = {0};
    command->describe(&help);
    return print_output(&help);
}

/* A URL that was given in the wrong place is quoted as a file's name or an option's value. */
static void blot_out_url_secrets(char *text)
{
    for (char *url = text; (url = strstr(url, "://"));) {
        url += strlen("://");
        size_t size = strcspn(url, " ");
        /* A password can hold any character, and then its colon is not followed by a port. */
        const char *colon = memchr(url, ':', size);
        bool has_password = colon && *url != '[' && colon[1] != ' ' &&
                            !strchr("/ :;,.'", colon[1 + strspn(colon + 1, "0123456789")]);
        const char *at = has_password ? strrchr(url, '@') : memrchr(url, '@', size);
        if (at)
            memset(url, '*', (size_t)(at - url));
        size = strcspn(url, " ");
        char *query = memchr(url, '?', size);
        if (query)
            memset(query + 1, '*', (size_t)(url + size - query - 1));
    }
}

/* Messages quote names from inputs and targets, which must not reach the terminal as they are. */
static void print_message(const char *prefix, const char *text)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    buffer_add_string(&line, prefix);
    buffer_add_printable(&line, text);
    blot_out_url_secrets(buffer_text(&line));
    buffer_add_byte(&line, '\n');
    write_all(STDERR_FILENO, line.bytes, line.size);
}

int print_failure(const struct error *error)
{
    print_message("stackwell: ", error->cause);
    if (*error->remedy)
        print_message("  ", error->remedy);
    return error->usage ? STATUS_USAGE : STATUS_FAILED;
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

void print_note(const char *text)
{
    print_message("stackwell: ", text);
}

void print_warning(const char *text)
{
    print_message("stackwell: warning: ", text);
}

void print_warnings(const remark_list *warnings)
{
    vector_for_each (warning, warnings)
        print_warning(*warning);
}

void ignore_write_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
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
