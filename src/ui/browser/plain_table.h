/* What `top` prints at each update when it has no terminal. */
#pragma once

#include "ui/browser/browser.h"

/* The shares of the functions with most time of their own, in text that is safe to print. */
void add_plain_table(struct buffer *out, const struct selection *selection,
                     const struct live_status *status);
