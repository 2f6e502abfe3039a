/* Decides which methods are traced, and keeps what the hooks need to know of them. */
#pragma once

#include "abi/calls.h"
#include "abi/dotnet_name.h"
#include "coreclr/metadata.h"
#include "coreclr/method.h"

/* Whether the module may have methods that are traced. It need not have finished loading. */
bool module_is_watched(clr_module module);
/* The same, but true only the first time that it is asked. */
bool module_take_first_look(clr_module module);
/* An unloaded module's id can be given to another. */
void module_forget(clr_module id);
/* At the end of a trace, when no method is in use any more. */
void methods_forget_all(void);

/* These give NULL unless the method is traced. */

struct method *method_of(clr_function function);
/* `metadata` is that of its module. */
struct method *method_judge(struct definition definition, struct com_object *metadata);
/* Only among those that have been judged. */
struct method *method_known(struct definition definition);
/* Likewise, the first with this name. If there is one, it fills in `definition`. */
struct method *method_named(const char *name, struct definition *definition);

/* Of any method, traced or not. */
bool method_write_name(struct definition definition, char name[DOTNET_NAME_MAX]);
/* Leaves a method as it is, and tells the tracer why. It may be NULL. */
void method_omit(struct method *method, enum calls_omission reason);
/* Notes that a function of the method is being compiled, and tells whether it has been before. */
bool method_is_compiled_again(struct method *method, clr_function function);
