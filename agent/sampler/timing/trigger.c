#include "sampler/timing/trigger.h"

#include "sampler/base/libc.h"
#include "sampler/session/session.h"
#include "sampler/session/trigger.h"
#include "sampler/timing/signals.h"
#include "sampler/timing/timers.h"

#include <errno.h>

static bool prepare(void)
{
    interpose_late();
    return timers_prepare();
}

static void give_up_signal(void)
{
    session_withdraw(AGENT_WITHDRAWN_FROM_SIGNAL);
}

static int start(const struct agent_invitation *invitation)
{
    static const struct signal_owner owner = {give_up_signal, session_leave_if_sandboxed};
    if (!signals_take(&owner))
        give_up_signal();
    return timers_start(invitation);
}

static void stop(struct agent_memory *memory)
{
    timers_stop();
    bool kept_signal = signals_give_back();
    if (memory)
        memory->lost_signal = !kept_signal;
}

static void reset_after_fork(void)
{
    signals_reset_after_fork();
    timers_reset_after_fork();
}

const size_t connection_memory_size = sizeof(struct agent_memory);

const struct trigger trigger = {
    .prepare = prepare,
    .start = start,
    .stop = stop,
    .release = timers_release,
    .reset_after_fork = reset_after_fork,
    .start_after_fork = timers_add_own_thread,
};

void trigger_add_own_thread(void)
{
    int saved = errno;
    if (!session_leave_if_sandboxed())
        timers_add_own_thread();
    errno = saved;
}
