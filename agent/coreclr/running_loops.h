/*
 * Finds the calls that an attachment cannot reach. A method that is running keeps its code until it
 * returns, and with that the callees that it has inlined. The runtime does not tell which those
 * are, so we name the methods that have run throughout, and call a small chosen one in a loop.
 */
#pragma once

/* At the start of a trace. */
void running_loops_remember(void);
/* At its end, while its methods are still known. Without a start, it does nothing. */
void running_loops_report(void);
