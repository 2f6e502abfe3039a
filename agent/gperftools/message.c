#include "gperftools/message.h"

#include "sampler/region/region.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vdprintf(STDERR_FILENO, format, arguments);
    va_end(arguments);
}

void say_failure(void)
{
    const char *cause = region_failure();
    const char *end = strchrnul(cause, '\n');
    say("stackwell: %.*s\n", (int)(end - cause), cause);
    if (*end && end[1])
        say("  %s\n", end + 1);
}
