/*
 * Stands in front of the C library's functions for threads and signals. Outside a recording they
 * only pass the call on.
 */
#include "sampler/base/connection.h"
#include "sampler/base/libc.h"
#include "sampler/timing/signal_stack.h"
#include "sampler/timing/signals.h"
#include "sampler/timing/trigger.h"

#include <errno.h>
#include <stdlib.h>

struct thread_start {
    void *(*function)(void *);
    void *argument;
    int seemed_blocked;
};

/* It is always optimized, so that the tail call leaves no frame of ours under the thread's. */
static void *begin_thread(void *argument)
{
    struct thread_start start = *(struct thread_start *)argument;
    free(argument);
    signals_open_thread(start.seemed_blocked);
    trigger_add_own_thread();
    return start.function(start.argument);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*function)(void *), void *argument)
{
    struct thread_start *start =
        connection_is_active() || signals_seem_blocked() ? malloc(sizeof *start) : NULL;
    if (!start)
        return real_functions()->pthread_create(thread, attributes, function, argument);
    *start = (struct thread_start){function, argument, signals_seem_blocked()};
    int result = real_functions()->pthread_create(thread, attributes, begin_thread, start);
    if (result != 0)
        free(start);
    return result;
}

EXPORTED int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    return signals_set_mask(how, set, old);
}

EXPORTED int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    int result = signals_set_mask(how, set, old);
    if (result != 0)
        errno = result;
    return result != 0 ? -1 : 0;
}

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    return signals_set_action(number, action, old);
}

static sighandler_t set_handler(int number, sighandler_t handler, int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    struct sigaction old;
    return signals_set_action(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler)
{
    return signals_handle(number) ? set_handler(number, handler, SA_RESTART)
                                  : real_functions()->signal(number, handler);
}

/* What signal() is called in a program that is compiled as strict C. */
EXPORTED sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return set_handler(number, handler, (int)(SA_RESETHAND | SA_NODEFER));
}

EXPORTED int sigaltstack(const stack_t *stack, stack_t *old)
{
    return signal_stack_set(stack, old);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
