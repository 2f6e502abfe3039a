/* What stackwell_calls_calibrate() runs for the native hooks. */
#pragma once

#include <stdbool.h>

/* The context is an `enum call_way`. */
void calibrate_instrumented(void *context, bool hooked);
void calibrate_gprof(void *context, bool hooked);
