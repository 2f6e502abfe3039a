/*
 * A hybrid processor has counters of its own for each kind of core, and perf records an event once
 * for each. They are one event to us, or a report would show the time on one kind alone.
 */
#pragma once

/*
 * "cycles:P" for "cpu_atom/cycles/P" and for "cpu_core/cycles/P". Any other name is copied as it
 * is. The caller frees it.
 */
char *event_name_for_all_cores(const char *name);
