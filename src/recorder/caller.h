/* The program that called stackwell_start(), as its helper sees it: see abi/agent.h. */
#pragma once

#include "abi/agent.h"
#include "analysis/totals.h"
#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

/*
 * Lets go of all that was inherited from the caller but the channel, and collects standard error
 * for the replies. Gives the caller's pid.
 */
bool caller_connect(pid_t *pid, struct error *error);

/* `failure` and `invitation` may be NULL. */
void caller_reply(const struct error *failure, const struct agent_invitation *invitation);
/* The caller's next request, or 0 if there is none yet. */
char caller_request(void);
/* For the last reply. `diversions` is a list of pairs, as `struct helper_reply` describes it. */
void caller_note_outcome(const remark_list *warnings, const struct buffer *diversions);
