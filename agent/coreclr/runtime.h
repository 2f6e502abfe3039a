/* What the profiler asks of the runtime: its ICorProfilerInfo3, and the metadata of modules. */
#pragma once

#include "coreclr/com.h"

#include <stdbool.h>
#include <stddef.h>

typedef uintptr_t clr_function; /* one instantiation of a method */
typedef uintptr_t clr_module;

enum {
    RUNTIME_TEXT_MAX = 1024, /* in bytes of UTF-8; longer names and paths are cut */
};

/* A method as its module defines it. */
struct definition {
    clr_module module;
    uint32_t row; /* in the module's table of methods, from 1 */
};

/* Says what the hooks are to be given for a function, and whether it is to have any. */
typedef uintptr_t function_mapper(clr_function function, void *unused, com_bool *has_hooks);

struct hook_set {
    com_function enter, leave, tail_call;
};

/* `unknown` is what the runtime passes to Initialize. */
bool runtime_start(struct com_object *unknown, function_mapper *mapper,
                   const struct hook_set *hooks);
/* Decides whether code that is compiled from now on may have hooks. Not for two threads at once. */
void runtime_offer_hooks(bool offers);

/* False for code without metadata, such as a DynamicMethod. */
bool runtime_definition(clr_function function, struct definition *definition);
/* A module that was not loaded from a file has just its name. */
bool runtime_module_path(clr_module module, char path[RUNTIME_TEXT_MAX]);

struct method_names {
    char type[RUNTIME_TEXT_MAX]; /* as reflection writes it: "Shop.Cart`1+Line" */
    char method[RUNTIME_TEXT_MAX];
    char parameters[2 * RUNTIME_TEXT_MAX]; /* see dotnet_signature_print() */
    /* The type that has the body of an async method or an iterator, or "". */
    char state_machine[RUNTIME_TEXT_MAX];
};

bool runtime_method_names(struct definition definition, struct method_names *names);
/* As [MethodImpl(MethodImplOptions.NoInlining)] does. */
void runtime_mark_no_inlining(struct definition definition);

/* At the start of a catch or finally block: the stack pointer of its frame, or else 0. */
uintptr_t runtime_handler_frame(void);
