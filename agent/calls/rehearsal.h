/* What stackwell_calls_rehearse() runs for the native hooks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The id of any function that is first seen in a rehearsal: 0 if it is to be left out. */
uint32_t rehearsed_function(void);

/* The context is an `enum call_way`. */
void rehearse_instrumented(void *context, bool hooked);
void rehearse_gprof(void *context, bool hooked);
/* Measures the hooks of native code, if that has not been done. It is as safe as a hook. */
void rehearse_native_hooks(void);
