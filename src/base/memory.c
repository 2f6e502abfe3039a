#include "base/memory.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Any thread may read it, so it never moves, and its last byte stays a NUL. */
static char last_note[1024];

static void print_last_note(void)
{
    fputs(last_note, stderr);
}

void set_out_of_memory_note(const char *line)
{
    /* libdw calls exit() when it runs out. */
    static bool is_registered;
    is_registered = is_registered || atexit(print_last_note) == 0;
    snprintf(last_note, sizeof last_note - 1, "%s", line);
}

static void *required(void *memory)
{
    if (!memory) {
        fputs("stackwell: out of memory\n"
              "  Raise the limit (ulimit -v), or use filters that keep less of the profile.\n",
              stderr);
        print_last_note();
        _exit(1);
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return required(calloc(count ? count : 1, size ? size : 1));
}

void *reallocate(void *memory, size_t count, size_t size)
{
    return required(reallocarray(memory, count ? count : 1, size ? size : 1));
}

void *copy_bytes(const void *bytes, size_t size)
{
    void *copy = reallocate(NULL, size, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *copy_string(const char *text)
{
    return required(strdup(text));
}

char *format_string_list(const char *format, va_list arguments)
{
    char *text = NULL;
    return required(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *format_string(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_string_list(format, arguments);
    va_end(arguments);
    return text;
}

void free_indirect(void *pointer_variable)
{
    free(*(void **)pointer_variable);
}

void close_indirect(int *descriptor)
{
    int saved = errno;
    if (*descriptor >= 0)
        close(take_descriptor(descriptor));
    errno = saved;
}
