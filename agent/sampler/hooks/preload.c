/* Joins the recording that `stackwell record` has invited this process to, as it starts. */
#include "common/handshake.h"
#include "common/seccomp.h"
#include "sampler/base/libc.h"
#include "sampler/hooks/memory_limits.h"
#include "sampler/session/session.h"

#include <errno.h>

extern void __tsan_init(void) __attribute__((weak, visibility("default")));

/* ThreadSanitizer puts a signal off until its next call, far from where the timer fired. */
static bool defers_signals(void)
{
    return __tsan_init;
}

__attribute__((constructor(102))) static void accept_invitation(void)
{
    int saved = errno;
    struct agent_invitation invitation;
    /* A second copy of the library, loaded later by the program, must not join as well. */
    if (is_interposed() && invitation_read(AGENT_VARIABLE, &invitation) && !defers_signals() &&
        seccomp_filter_count() == invitation.filters && !memory_limit_is_low())
        session_join(&invitation, AGENT_FROM_EXEC);
    errno = saved;
}
