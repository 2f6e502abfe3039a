#include "calls/session/questions.h"

#include "abi/calls_machine.h"
#include "calls/base/sandbox.h"
#include "common/handshake.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    WAIT_NANOSECONDS = 20000000,
    /* Counts of waits without a heartbeat. Ctrl-Z stops us both, but we may be continued first. */
    STOPPED_WAITS_MAX = 3,
    REFUSED_WAITS_MAX = 25,
    IMPATIENT_WAITS_MAX = 50,
    SILENT_WAITS_MAX = 500,
};

/* One more than the heartbeat at which we gave up waiting, or 0; for impatient and patient waits.
 */
static _Atomic uint64_t given_up_at[2];

void link_reset_waits(void)
{
    given_up_at[false] = given_up_at[true] = 0;
}

void link_leave(uint32_t reason)
{
    trace_link.memory->facts |= reason;
    trace_link.memory->left_at = cycle_counter();
    trace_link.is_over = true;
    after_leaving_trace();
    link_begin_epoch();
}

static int try_to_knock(void)
{
    return sandbox_allows_knocking() ? knock(&trace_link.invitation) : -EPERM;
}

void link_wake(void)
{
    int saved = errno;
    try_to_knock();
    errno = saved;
}

/*
 * A stackwell process that is only slow still has its socket. One that cannot be reached, as from a
 * sandbox or another network namespace, still has its heartbeat.
 */
static bool is_worth_waiting(int silent, bool is_patient)
{
    if (silent >= (is_patient ? STOPPED_WAITS_MAX : 0) && sandbox_allows_reading_files() &&
        recorder_is_stopped())
        return false;
    int answer = try_to_knock();
    if (answer == -ECONNREFUSED && silent > REFUSED_WAITS_MAX) {
        link_leave(CALLS_LEFT_UNREAD);
        return false;
    }
    if (!is_patient)
        return silent < IMPATIENT_WAITS_MAX;
    return silent < SILENT_WAITS_MAX || (trace_link.invitation.permitted & CALLS_MAY_WAIT_LONG &&
                                         (answer == 0 || answer == -EAGAIN));
}

bool link_await_change(_Atomic uint32_t *word, uint32_t value, bool is_patient)
{
    const struct call_memory *memory = trace_link.memory;
    uint64_t heartbeat = memory->heartbeat;
    for (int silent = 0; *word == value && !trace_link.is_over;) {
        /* Frequent signals must not keep it from ever giving up. */
        SHELTERED;
        silent = memory->heartbeat == heartbeat ? silent : 0;
        heartbeat = memory->heartbeat;
        if (memory->stopped) {
            link_leave(0);
        } else if (given_up_at[is_patient] == heartbeat + 1 ||
                   !is_worth_waiting(silent, is_patient)) {
            given_up_at[is_patient] = heartbeat + 1;
            return false;
        } else {
            struct timespec limit = {.tv_nsec = WAIT_NANOSECONDS};
            silent += syscall(SYS_futex, word, FUTEX_WAIT, value, &limit, NULL, 0) != 0;
        }
    }
    return !trace_link.is_over;
}

/* Only a verdict cannot be made up for. */
bool link_ask(void)
{
    struct call_memory *memory = trace_link.memory;
    uint32_t question = ++memory->asked;
    for (uint32_t answered; (int32_t)((answered = memory->answered) - question) < 0;)
        if (!link_await_change(&memory->answered, answered, trace_link.patterns))
            return false;
    return true;
}
