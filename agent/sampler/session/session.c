#include "sampler/session/session.h"

#include "common/seccomp.h"
#include "sampler/base/libc.h"
#include "sampler/base/libraries.h"
#include "sampler/base/memory_reader.h"
#include "sampler/capture/sample.h"
#include "sampler/timing/signals.h"
#include "sampler/timing/timers.h"

#include <errno.h>
#include <sys/mman.h>

static bool excludes_forks;

/* A child has neither its parent's other threads nor any of its timers. */
static void join_after_fork(void)
{
    int saved = errno;
    struct agent_memory *inherited = connection_forget_parent();
    if (connection_is_sandboxed(inherited))
        return;
    sample_reset_after_fork();
    signals_reset_after_fork();
    timers_reset_after_fork();
    if (inherited && !inherited->stopped && !excludes_forks &&
        connection_open_after_fork(inherited))
        timers_add_own_thread();
    if (inherited)
        munmap(inherited, sizeof *inherited);
    errno = saved;
}

/* A handler of the program's can call us while its own thread holds the memory. That then stays. */
static void end_session(enum agent_withdrawal withdrawal)
{
    struct agent_memory *memory = connection_close();
    timers_stop();
    bool kept_signal = signals_give_back();
    if (!memory)
        return;
    memory->withdrawal = withdrawal;
    memory->has_left = !withdrawal;
    memory->lost_signal = !kept_signal;
    if (connection_is_held_by_caller())
        return;
    munmap(memory, sizeof *memory);
    if (withdrawal) {
        sample_release();
        timers_release();
    }
}

void session_leave(void)
{
    end_session(AGENT_STAYS);
}

bool session_withdraw(enum agent_withdrawal withdrawal)
{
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
    session_withdraw(AGENT_WITHDRAWN_FROM_SANDBOX);
    connection_note_sandbox();
}

/* For a filter that was installed out of our sight. */
static bool leave_if_sandboxed(void)
{
    if (!connection_is_open() || !connection_is_sandboxed(true))
        return false;
    connection_note_sandbox();
    end_session(AGENT_WITHDRAWN_FROM_SANDBOX);
    return true;
}

static void give_up_signal(void)
{
    session_withdraw(AGENT_WITHDRAWN_FROM_SIGNAL);
}

int session_join(const struct agent_invitation *invitation, enum agent_origin origin)
{
    static bool prepared;
    if (!sample_prepare() || !timers_prepare() || !(prepared || call_after_fork(join_after_fork)))
        return -ENOMEM;
    if (!prepared)
        libraries_prepare();
    prepared = true;
    interpose_late();
    reader_prepare(invitation->permitted & AGENT_MAY_READ_MEMORY);
    int result = connection_open(invitation, origin, sample_is_filtered());
    if (result)
        return result;
    static const struct signal_owner owner = {give_up_signal, leave_if_sandboxed};
    if (!signals_take(&owner))
        give_up_signal();
    result = timers_start(invitation);
    if (result)
        session_leave();
    return result;
}

void session_add_own_thread(void)
{
    int saved = errno;
    if (!leave_if_sandboxed())
        timers_add_own_thread();
    errno = saved;
}

void session_exclude_forks(void)
{
    excludes_forks = true;
}
