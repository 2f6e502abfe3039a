#include "ui/messages.h"

#include "base/system.h"
#include "base/text.h"

#include <unistd.h>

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

void print_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = format_string_list(format, arguments);
    va_end(arguments);
    print_message("stackwell: ", text);
}

void print_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = format_string_list(format, arguments);
    va_end(arguments);
    print_message("stackwell: warning: ", text);
}

void print_warnings(const remark_list *warnings)
{
    vector_for_each (warning, warnings)
        print_warning("%s", *warning);
}
