/* Joins the recording that `stackwell record` has invited this process to, as it starts. */
#include "interpose.h"
#include "session.h"

#include <errno.h>
#include <stdlib.h>

__attribute__((constructor(102))) static void accept_invitation(void)
{
    /* A second copy of the library, loaded later by the program, must not join as well. */
    char *text = is_interposed() ? secure_getenv(AGENT_VARIABLE) : NULL;
    if (!text)
        return;
    int saved = errno;
    struct agent_invitation invitation;
    invitation.socket = strtoull(text, &text, 16);
    invitation.token = strtoull(text, &text, 16);
    invitation.period = strtoull(text, &text, 16);
    if (invitation.period)
        session_join(&invitation, AGENT_FROM_EXEC);
    errno = saved;
}

/* AddressSanitizer would otherwise refuse to start behind a preloaded library. */
EXPORTED const char *__asan_default_options(void);
EXPORTED const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
