/* Joins the recording that `stackwell record` has invited this process to, as it starts. */
#include "sampler/base/libc.h"
#include "sampler/session/session.h"

__attribute__((constructor(102))) static void accept_invitation(void)
{
    /* A second copy of the library, loaded later by the program, must not join as well. */
    if (is_interposed())
        session_accept_invitation(AGENT_VARIABLE);
}
