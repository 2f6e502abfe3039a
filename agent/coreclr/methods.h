/* Decides which methods are traced, and keeps what the hooks need to know of them. */
#pragma once

#include "coreclr/method.h"
#include "coreclr/runtime.h"

/* Whether the module may have methods that are traced. It need not have finished loading. */
bool module_is_watched(clr_module module);
/* An unloaded module's id can be given to another. */
void module_forget(clr_module id);

/* NULL unless it is traced. */
struct method *method_of(clr_function function);
/* Notes that a function of the method is being compiled, and tells whether it has been before. */
bool method_is_compiled_again(struct method *method, clr_function function);
