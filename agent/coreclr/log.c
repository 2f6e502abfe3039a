#include "coreclr/log.h"

#include "abi/dotnet_name.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    INDENTED_DEPTH_MAX = 64,
    FIRST_CAPACITY = 256,
};

/* The calls that one thread has open. */
struct call_stack {
    long tid;
    size_t depth, capacity;
    struct log_step calls[];
};

static pthread_key_t own_stack;

bool log_prepare(void)
{
    return pthread_key_create(&own_stack, free) == 0;
}

/* This thread's, with room for one more call, or NULL. */
static struct call_stack *stack_with_room(void)
{
    struct call_stack *stack = pthread_getspecific(own_stack);
    if (stack && stack->depth < stack->capacity)
        return stack;
    size_t depth = stack ? stack->depth : 0;
    size_t capacity = depth ? 2 * depth : FIRST_CAPACITY;
    stack = realloc(stack, sizeof *stack + capacity * sizeof *stack->calls);
    if (!stack)
        return NULL;
    *stack = (struct call_stack){syscall(SYS_gettid), depth, capacity};
    pthread_setspecific(own_stack, stack);
    return stack;
}

/* A line goes out in one piece, so that those of several threads do not mix. */
static void write_line(const struct call_stack *stack, const char *verb, const char *remark)
{
    char text[2 * DOTNET_NAME_MAX];
    int indent = 2 * (int)(stack->depth < INDENTED_DEPTH_MAX ? stack->depth : INDENTED_DEPTH_MAX);
    int size = snprintf(text, sizeof text, "[%ld] %*s%s %s%s\n", stack->tid, indent, "", verb,
                        stack->calls[stack->depth].entered->name, remark);
    for (int i = 0; i < size - 1; i++)
        if ((unsigned char)text[i] < ' ' || text[i] == '\x7f')
            text[i] = '?';
    while (write(STDERR_FILENO, text, (size_t)size) < 0 && (errno == EINTR || errno == EAGAIN))
        poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
}

static void take_step(struct call_stack *stack, const struct log_step *step)
{
    while (stack->depth && stack->calls[stack->depth - 1].frame <= step->frame) {
        stack->depth--;
        write_line(stack, "Leave", "");
    }
    const struct method *method = step->entered;
    /* An async method runs the start of its body itself. */
    if (!method || (method->resumes && stack->depth &&
                    strcmp(stack->calls[stack->depth - 1].entered->name, method->name) == 0))
        return;
    stack->calls[stack->depth] = *step;
    write_line(stack, "Enter", method->resumes ? " (continued)" : "");
    stack->depth++;
}

void log_take_step(const void *step)
{
    int saved = errno;
    struct call_stack *stack = stack_with_room();
    if (stack)
        take_step(stack, step);
    errno = saved;
}
