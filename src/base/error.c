#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define FORMAT_INTO(array, format)                                                                 \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(array, sizeof(array), format, arguments);                                        \
        va_end(arguments);                                                                         \
    } while (0)

static bool classify(struct error *error, const char *remedy, bool usage)
{
    snprintf(error->remedy, sizeof error->remedy, "%s", remedy ? remedy : "");
    error->usage = usage;
    error->number = 0;
    return false;
}

static void append_cause(struct error *error, const char *text)
{
    size_t length = strlen(error->cause);
    if (snprintf(error->cause + length, sizeof error->cause - length, ": %s", text) < 0)
        error->cause[length] = '\0';
}

bool fail(struct error *error, const char *remedy, const char *format, ...)
{
    FORMAT_INTO(error->cause, format);
    return classify(error, remedy, false);
}

bool fail_usage(struct error *error, const char *remedy, const char *format, ...)
{
    FORMAT_INTO(error->cause, format);
    return classify(error, remedy, true);
}

bool fail_errno(struct error *error, const char *remedy, const char *format, ...)
{
    int number = errno;
    FORMAT_INTO(error->cause, format);
    append_cause(error, strerror(number));
    classify(error, remedy, false);
    errno = error->number = number;
    return false;
}

bool fail_within(struct error *error, const char *format, ...)
{
    struct error inner = *error;
    FORMAT_INTO(error->cause, format);
    append_cause(error, inner.cause);
    return false;
}

bool fail_remedy(struct error *error, const char *format, ...)
{
    FORMAT_INTO(error->remedy, format);
    return false;
}
