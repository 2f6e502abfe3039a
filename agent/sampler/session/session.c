#include "sampler/session/session.h"

#include "common/handshake.h"
#include "common/seccomp.h"
#include "sampler/base/libraries.h"
#include "sampler/base/low_limit.h"
#include "sampler/base/memory_reader.h"
#include "sampler/capture/library_churn.h"
#include "sampler/capture/sample.h"
#include "sampler/session/trigger.h"

#include <errno.h>
#include <sys/mman.h>

extern void __tsan_init(void) __attribute__((weak, visibility("default")));

static bool excludes_forks;
static const struct companion *_Atomic companion;

/* A child has neither its parent's other threads nor any of its timers. */
static void join_after_fork(void)
{
    int saved = errno;
    struct agent_memory *inherited = connection_forget_parent();
    if (connection_is_sandboxed(inherited))
        return;
    sample_reset_after_fork();
    trigger.reset_after_fork();
    if (inherited && !inherited->stopped && !excludes_forks &&
        connection_open_after_fork(inherited))
        trigger.start_after_fork();
    if (inherited)
        munmap(inherited, connection_memory_size);
    errno = saved;
}

/* A handler of the program's can call us while its own thread holds the memory. That then stays. */
static void end_session(enum agent_withdrawal withdrawal)
{
    struct agent_memory *memory = connection_close();
    trigger.stop(memory);
    if (!memory)
        return;
    memory->withdrawal = withdrawal;
    memory->has_left = !withdrawal;
    if (connection_is_held_by_caller())
        return;
    munmap(memory, connection_memory_size);
    if (withdrawal) {
        sample_release();
        trigger.release();
    }
}

void session_leave(void)
{
    end_session(AGENT_STAYS);
}

bool session_withdraw(enum agent_withdrawal withdrawal)
{
    if (companion && withdrawal == AGENT_WITHDRAWN_FROM_MEMORY)
        companion->withdraw(withdrawal);
    if (!connection_is_own())
        return false;
    int saved = errno;
    connection_settle(false);
    end_session(withdrawal);
    errno = saved;
    return true;
}

void before_sandbox(void)
{
    if (companion)
        companion->before_sandbox();
    session_withdraw(AGENT_WITHDRAWN_FROM_SANDBOX);
    connection_note_sandbox();
}

bool session_leave_if_sandboxed(void)
{
    if (!connection_is_open() || !connection_is_sandboxed(true))
        return false;
    connection_note_sandbox();
    end_session(AGENT_WITHDRAWN_FROM_SANDBOX);
    return true;
}

bool session_is_active(void)
{
    return connection_is_active() || (companion && companion->is_active());
}

void session_before_unload(void)
{
    if (companion && companion->before_unload)
        companion->before_unload();
    if (trigger.before_unload)
        trigger.before_unload();
    churn_before_unload();
}

void session_after_unload(void)
{
    int saved = errno;
    if (companion && companion->after_unload)
        companion->after_unload();
    errno = saved;
}

void session_before_exit(void)
{
    if (companion && companion->before_exit)
        companion->before_exit();
    if (trigger.before_exit)
        trigger.before_exit();
    connection_settle(false);
}

int session_join(const struct agent_invitation *invitation, enum agent_origin origin)
{
    static bool prepared;
    if (!trigger.prepare() || !(prepared || call_after_fork(join_after_fork)))
        return -ENOMEM;
    if (!prepared)
        libraries_prepare();
    prepared = true;
    sample_prepare();
    reader_prepare(invitation->permitted & AGENT_MAY_READ_MEMORY,
                   invitation->permitted & AGENT_MAY_GATHER_MEMORY);
    int result = connection_open(invitation, origin, sample_is_filtered());
    if (result)
        return result;
    result = trigger.start(invitation);
    if (result)
        session_leave();
    return result;
}

/* ThreadSanitizer puts a signal off until its next call, far from where the timer fired. */
bool session_accept_invitation(const char *variable)
{
    int saved = errno;
    struct agent_invitation invitation;
    bool has_joined = invitation_read(variable, &invitation) && !__tsan_init &&
                      seccomp_filter_count() == invitation.filters && !memory_limit_is_low() &&
                      session_join(&invitation, AGENT_FROM_EXEC) == 0;
    errno = saved;
    return has_joined;
}

void session_set_companion(const struct companion *chosen)
{
    companion = chosen;
}

void session_exclude_forks(void)
{
    excludes_forks = true;
}
