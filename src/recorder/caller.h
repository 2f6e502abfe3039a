/* The program that called stackwell_start(), as its helper sees it: see abi/agent.h. */
#pragma once

#include "abi/agent.h"
#include "analysis/totals.h"
#include "base/error.h"

#include <sys/types.h>

/*
 * Lets go of all that was inherited from the caller but the channel, and collects standard error
 * for the replies. Gives the caller's pid.
 */
bool caller_connect(pid_t *pid, struct error *error);

/* `failure` and `invitations` may be NULL. */
void caller_reply(const struct error *failure, const struct region_invitations *invitations);
/* The caller's next request, or 0 if there is none yet. */
char caller_request(void);
/* These are kept for the last reply. A diversion is an output that had to take another name. */
void caller_note_warnings(const remark_list *list);
void caller_note_diversion(const char *path, const char *location);
