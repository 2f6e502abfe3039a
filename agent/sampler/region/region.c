#include "sampler/region/region.h"

#include "abi/calls.h"
#include "abi/heap.h"
#include "common/seccomp.h"
#include "sampler/base/libc.h"
#include "sampler/region/helper.h"
#include "sampler/session/session.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static _Atomic enum {
    STOPPED,
    STARTED,
    INHERITED, /* a forked child or a worker of a process that has started */
} state;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct helper helper = {.channel = -1};
static struct helper_reply reply;
static struct region_invitations invitations;
static const struct companion *companion; /* of the latest region that has had one */

/* The helper ends when its channel closes, so a child must not hold that open. */
static void after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    helper_disown(&helper);
    if (state == STARTED)
        state = INHERITED;
}

/* A thread that was cancelled inside would leave the lock held. */
struct region_guard region_lock(void)
{
    struct region_guard guard = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard.cancel_state);
    static atomic_bool registered;
    if (!atomic_exchange(&registered, true))
        call_after_fork(after_fork);
    pthread_mutex_lock(&lock);
    return guard;
}

void region_unlock(const struct region_guard *guard)
{
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(guard->cancel_state, NULL);
    errno = guard->saved_errno;
}

int region_fail(int number, const char *message)
{
    return helper_fail(&reply, number, message);
}

static int fail_to_join(int number)
{
    char message[256];
    snprintf(message, sizeof message,
             "cannot set up sampling: %s\n`stackwell doctor` shows what this system allows.",
             strerror(number));
    return region_fail(number, message);
}

static const struct agent_invitation *companion_invitation(const struct region_invitations *given)
{
    return given->calls.period ? &given->calls : given->heap.period ? &given->heap : NULL;
}

static int load_companion(bool counts_calls)
{
    const char *name = counts_calls ? CALLS_LIBRARY : HEAP_LIBRARY;
    void *library = helper_load_library(name);
    const struct companion *found = library ? dlsym(library, COMPANION_SYMBOL) : NULL;
    char message[512];
    if (!found) {
        snprintf(message, sizeof message, "cannot record %s: %s\nKeep %s beside this library.",
                 counts_calls ? "calls" : "memory", dlerror(), name);
        return region_fail(ENOENT, message);
    }
    if (found->is_active()) {
        snprintf(message, sizeof message,
                 "`stackwell %s` is already recording this process\nRun the program by itself.",
                 counts_calls ? "trace" : "record --memory");
        return region_fail(EBUSY, message);
    }
    session_set_companion(companion = found);
    interpose_late();
    return 0;
}

static void leave(void)
{
    if (companion_invitation(&invitations))
        companion->leave();
    if (invitations.sampler.period)
        session_leave();
}

/* The heap's library comes last, so that it does not record what the sampler allocates. */
static int join(const struct region_invitations *given, enum agent_origin origin)
{
    int result = companion_invitation(given) ? load_companion(given->calls.period) : 0;
    if (result)
        return result;
    invitations = *given;
    if (given->sampler.period && !(result = session_join(&given->sampler, origin)))
        connection_settle(true);
    if (!result && companion_invitation(given))
        result = companion->join(companion_invitation(given), origin);
    if (result)
        leave();
    return result ? fail_to_join(-result) : 0;
}

int region_start(const char *const *arguments, struct sample_filter filter)
{
    if (state == STARTED)
        return region_fail(EALREADY, "a profile has already been started\nStop it first: regions "
                                     "cannot be nested.");
    if (state == STOPPED && connection_is_active())
        return region_fail(EBUSY,
                           "`stackwell record` is already sampling this process with signals\nRun "
                           "the program by itself, or record it with --sampler bpf.");
    int result = helper_start(&helper, arguments, &reply);
    if (result)
        return result;

    if (state == INHERITED)
        leave();
    session_leave();
    state = STOPPED;
    sample_begin(filter);
    /* The region has not begun, and the recorder has yet to say where the interpreter is. */
    sample_hold(true);
    result = join(&reply.invitations, AGENT_FROM_START);
    sample_hold(false);
    if (result) {
        helper_finish(&helper);
        return result;
    }
    state = STARTED;
    return 0;
}

int region_join(const struct region_invitations *given)
{
    if (state != STOPPED || connection_is_active())
        return -EBUSY;
    if (seccomp_filter_count() != (companion_invitation(given) ?: &given->sampler)->filters)
        return -EPERM;
    int result = join(given, AGENT_FROM_EXEC);
    if (!result)
        state = INHERITED;
    return result;
}

void region_hook_python(const char *own_folder)
{
    if (state != STOPPED && companion_invitation(&invitations) && companion->hook_python)
        companion->hook_python(own_folder);
}

int region_flush(void)
{
    return state == STARTED ? helper_request(&helper, HELPER_FLUSH, &reply) : 0;
}

int region_stop(void)
{
    if (state == STOPPED)
        return region_fail(EINVAL, "no profile has been started\nStart one first.");
    connection_settle(false);
    leave();
    reply.message[0] = reply.warnings[0] = reply.diversions[0] = '\0';
    int result = state == STARTED ? helper_request(&helper, HELPER_STOP, &reply) : 0;
    if (state == STARTED)
        helper_finish(&helper);
    state = STOPPED;
    return result;
}

bool region_is_started(void)
{
    return state == STARTED;
}

const struct region_invitations *region_invitations(void)
{
    return &invitations;
}

const char *region_message(void)
{
    return reply.message;
}

const char *region_failure(void)
{
    return reply.failure;
}

const char *region_warning(size_t index)
{
    const char *warning = reply.warnings;
    for (; *warning && index; index--)
        warning = strchr(warning, '\0') + 1;
    return *warning ? warning : NULL;
}

const char *region_location_of(const char *path)
{
    for (const char *asked = reply.diversions; *asked;) {
        const char *location = strchr(asked, '\0') + 1;
        if (strcmp(asked, path) == 0)
            return location;
        asked = strchr(location, '\0') + 1;
    }
    return path;
}
