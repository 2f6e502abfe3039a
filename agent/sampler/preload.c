/* Joins the recording that `stackwell record` has invited this process to, as it starts. */
#include "interpose.h"
#include "session.h"

#include <errno.h>

__attribute__((constructor(102))) static void accept_invitation(void)
{
    int saved = errno;
    struct agent_invitation invitation;
    /* A second copy of the library, loaded later by the program, must not join as well. */
    if (is_interposed() && invitation_read(AGENT_VARIABLE, &invitation))
        session_join(&invitation, AGENT_FROM_EXEC);
    errno = saved;
}
