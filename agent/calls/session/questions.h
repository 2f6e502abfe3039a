/* Asks the stackwell process and waits for its answer, or leaves the trace if none can come. */
#pragma once

#include "calls/base/link.h"

/* Ends the trace of this process. `reason` is a fact, or 0. */
void link_leave(uint32_t reason);

/* Wakes the stackwell process. */
void link_wake(void);
/*
 * Waits for the stackwell process to change a futex. False if it is stopped, or gone, which ends
 * the trace. Impatience is for a wait whose failure loses nothing.
 */
bool link_await_change(_Atomic uint32_t *word, uint32_t value, bool is_patient);
/* True when the stackwell process has taken in every function and node, and given its verdicts. */
bool link_ask(void);
/* In a forked child. */
void link_reset_waits(void);

/* A callback, which the layer of the hooks defines. */
void after_leaving_trace(void);
