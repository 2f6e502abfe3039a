/* What stackwell_calls_rehearse() runs for the native hooks. */
#pragma once

#include <stdbool.h>

void rehearse_instrumented(void *context, bool hooked);
void rehearse_gprof(void *context, bool hooked);
/* Measures the hooks of native code, if that has not been done. It is as safe as a hook. */
void rehearse_native_hooks(void);
