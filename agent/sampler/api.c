/* The functions of stackwell.h. */
#include "stackwell.h"

#include "helper.h"
#include "interpose.h"
#include "session.h"
#include "timers.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum {
    PATHS_MAX = 32
};

static enum {
    STOPPED,
    STARTED,
    INHERITED, /* a forked child of a process that has started */
} state;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct helper helper = {.channel = -1};
static struct helper_reply reply;

/* The helper ends when its channel closes, so a child must not hold that open. */
static void after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    helper_disown(&helper);
    if (state == STARTED)
        state = INHERITED;
}

/* A caller that was built against another version has a shorter or a longer structure. */
static int read_options(const struct stackwell_options *given, struct stackwell_options *options)
{
    *options = (struct stackwell_options){0};
    if (!given)
        return 0;
    if (given->size < sizeof given->size || given->size > 4096)
        return helper_fail(&reply, EINVAL,
                           "the options have no valid size\nSet options.size = sizeof options.");
    memcpy(options, given, given->size < sizeof *options ? given->size : sizeof *options);
    bool is_newer = options->flags & ~(unsigned)(STACKWELL_ALL_FRAMES | STACKWELL_LINES);
    for (size_t i = sizeof *options; i < given->size; i++)
        is_newer |= ((const char *)given)[i] != 0;
    return is_newer ? helper_fail(&reply, EINVAL,
                                  "the options ask for something that this version lacks\nZero "
                                  "the whole structure before filling it in.")
                    : 0;
}

static int start_helper(const char *path, const struct stackwell_options *options)
{
    const char *arguments[2 * PATHS_MAX + 16] = {"stackwell", "record", "--serve"};
    const char **next = arguments + 3;
    char frequency[16];
    snprintf(frequency, sizeof frequency, "%u", options->frequency);
    const char *const pairs[][2] = {
        {"-o", path}, {"--to", options->format}, {"-F", options->frequency ? frequency : NULL}};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        if (pairs[i][1])
            next = mempcpy(next, pairs[i], sizeof pairs[i]);
    for (size_t i = 0; options->more_paths && options->more_paths[i]; i++) {
        if (i == PATHS_MAX)
            return helper_fail(&reply, EINVAL, "too many outputs\nEnd more_paths with NULL.");
        *next++ = "-o";
        *next++ = options->more_paths[i];
    }
    if (options->flags & STACKWELL_ALL_FRAMES)
        *next++ = "--all-frames";
    if (options->flags & STACKWELL_LINES)
        *next++ = "--lines";
    return helper_start(&helper, arguments, &reply);
}

static int start(const char *path, const struct stackwell_options *given)
{
    if (state == STARTED)
        return helper_fail(&reply, EALREADY,
                           "a profile has already been started\nStop it first: regions cannot be "
                           "nested.");
    if (state == STOPPED && session_is_active())
        return helper_fail(&reply, EBUSY,
                           "`stackwell record` is already sampling this process with signals\nRun "
                           "the program by itself, or record it with --sampler bpf.");
    struct stackwell_options options;
    int result = read_options(given, &options);
    if (result || (result = start_helper(path, &options)))
        return result;
    static bool registered;
    registered = registered || call_after_fork(after_fork);

    session_leave();
    state = STOPPED;
    result = session_join(&reply.invitation, AGENT_FROM_START);
    if (result) {
        helper_finish(&helper);
        char message[256];
        snprintf(message, sizeof message,
                 "cannot set up sampling: %s\n`stackwell doctor` shows what this system allows.",
                 strerror(-result));
        return helper_fail(&reply, -result, message);
    }
    session_settle(true);
    state = STARTED;
    return 0;
}

static int stop(void)
{
    if (state == STOPPED)
        return helper_fail(&reply, EINVAL, "no profile has been started\nStart one first.");
    session_settle(false);
    session_leave();
    reply.message[0] = '\0';
    int result = state == STARTED ? helper_request(&helper, HELPER_STOP, &reply) : 0;
    if (state == STARTED)
        helper_finish(&helper);
    state = STOPPED;
    return result;
}

/* A thread that was cancelled inside would leave the lock held. */
#define EXCLUSIVELY(call)                                                                          \
    ({                                                                                             \
        int saved = errno;                                                                         \
        int cancel_state;                                                                          \
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);                             \
        pthread_mutex_lock(&lock);                                                                 \
        int result = (call);                                                                       \
        pthread_mutex_unlock(&lock);                                                               \
        pthread_setcancelstate(cancel_state, NULL);                                                \
        errno = saved;                                                                             \
        result;                                                                                    \
    })

EXPORTED int stackwell_start(const char *path, const struct stackwell_options *options)
{
    return EXCLUSIVELY(start(path, options));
}

EXPORTED int stackwell_stop(void)
{
    return EXCLUSIVELY(stop());
}

EXPORTED const char *stackwell_message(void)
{
    return reply.message;
}

EXPORTED void stackwell_add_thread(void)
{
    timers_add_own_thread();
}
