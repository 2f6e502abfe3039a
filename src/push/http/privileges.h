/* The process that talks to the network has no more rights than any user. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* Who we are after give_up_privileges(): `nobody` for root, and otherwise the same. */
uid_t unprivileged_user(void);

/* Cannot be undone. It also stops that user's other processes from reading our memory. */
bool give_up_privileges(struct error *error);
