/* Starting a profile allocates and takes locks, so the handler leaves it to a thread. */
#include "gperftools/toggle.h"

#include "gperftools/message.h"
#include "gperftools/profiler.h"
#include "sampler/base/libc.h"

#include <errno.h>
#include <limits.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 2
};

static const char *base_name;
static bool is_forked;
static sem_t pending;
static atomic_int requested, served;

static void toggle(unsigned *profile_count)
{
    if (ProfilingIsEnabledForAllThreads()) {
        ProfilerStop();
        return;
    }
    char name[PATH_MAX];
    if (is_forked)
        snprintf(name, sizeof name, "%s_%d.%u", base_name, getpid(), (*profile_count)++);
    else
        snprintf(name, sizeof name, "%s.%u", base_name, (*profile_count)++);
    ProfilerStart(name);
}

static void *serve_toggles(void *unused)
{
    pthread_setname_np(pthread_self(), "stackwell");
    for (unsigned profile_count = 0; TEMP_FAILURE_RETRY(sem_wait(&pending)) == 0; served++)
        toggle(&profile_count);
    return unused;
}

static time_t monotonic_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

/*
 * It waits, so that what follows a raise() is inside the profile. But not for ever: the code that
 * it has interrupted may hold a lock that the thread needs.
 */
static void on_signal(int number)
{
    (void)number;
    int saved = errno;
    int ticket = ++requested;
    sem_post(&pending);
    time_t deadline = monotonic_seconds() + PATIENCE_SECONDS;
    while (served < ticket && monotonic_seconds() <= deadline)
        nap();
    errno = saved;
}

/* It blocks every signal, so that it takes none that is meant for the program. */
static int start_thread(void)
{
    requested = served = 0;
    sem_init(&pending, false, 0);
    const struct real_functions *real = real_functions();
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    real->pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = real->pthread_create(&thread, NULL, serve_toggles, NULL);
    real->pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error)
        pthread_detach(thread);
    return error;
}

static void restart_after_fork(void)
{
    is_forked = true;
    start_thread();
}

/* NULL on success. */
static const char *take_signal(long number)
{
    struct sigaction before;
    if (number < 1 || number >= NSIG || number == SIGKILL || number == SIGSTOP ||
        real_functions()->sigaction((int)number, NULL, &before) != 0)
        return "it is not the number of a signal that can be caught";
    if (number == AGENT_SIGNAL || before.sa_handler != SIG_DFL)
        return "that signal is already in use";
    int error = start_thread();
    if (error)
        return strerror(error);
    call_after_fork(restart_after_fork);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    real_functions()->sigaction((int)number, &action, NULL);
    return NULL;
}

void toggle_install(const char *signal_number, const char *name)
{
    base_name = name;
    long number = strtol(signal_number, NULL, 10);
    const char *problem = take_signal(number);
    if (problem)
        say("stackwell: not profiling with CPUPROFILESIGNAL=%s: %s. Try %d, which is SIGUSR2.\n",
            signal_number, problem, SIGUSR2);
    else
        say("Using signal %ld as cpu profiling switch\n", number);
}
