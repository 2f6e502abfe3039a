#include "gperftools/message.h"

#include "sampler/region/region.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "stackwell: "

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vdprintf(STDERR_FILENO, format, arguments);
    va_end(arguments);
}

void say_failure(void)
{
    const char *message = region_message();
    say("%s%s", strstr(message, PREFIX) ? "" : PREFIX, message);
}
