/* What the profiler asks of the runtime: its ICorProfilerInfo10. */
#pragma once

#include "coreclr/com.h"
#include "coreclr/il_rewriter.h"
#include "coreclr/wide_text.h"

typedef uintptr_t clr_function; /* one instantiation of a method */
typedef uintptr_t clr_module;
typedef uintptr_t clr_thread;
typedef uint32_t token; /* a table of the metadata, above a row in it */

enum {
    METHOD_TABLE = 0x06000000,
    ROW_MASK = 0x00ffffff,
};

/* A method as its module defines it. */
struct definition {
    clr_module module;
    uint32_t row; /* in the module's table of methods, from 1 */
};

/* `unknown` is what the runtime passes to Initialize. */
bool runtime_connect(struct com_object *unknown);

enum event_mask {
    MONITOR_MODULE_LOADS = 0x4,
    MONITOR_JIT_COMPILATION = 0x20,
    MONITOR_EXCEPTIONS = 0x40,
    MONITOR_ENTER_LEAVE = 0x1000, /* code that is compiled meanwhile may have hooks */
    ENABLE_REJIT = 0x40000,
    ENABLE_STACK_SNAPSHOT = 0x10000000,
};

/* Not for two threads at once. */
bool runtime_set_events(uint32_t mask);

/* False for code without metadata, such as a DynamicMethod. */
bool runtime_definition(clr_function function, struct definition *definition);
void runtime_visit_modules(void (*visit)(clr_module module));
/* A module that was not loaded from a file has just its name. */
bool runtime_module_path(clr_module module, char path[RUNTIME_TEXT_MAX]);

struct module_facts {
    const uint8_t *image; /* or NULL */
    bool is_flat, is_precompiled;
    bool is_transient; /* it can be unloaded, or the program builds it */
};

struct module_facts runtime_module_facts(clr_module module);
/* See metadata.h. NULL on failure. */
struct com_object *runtime_metadata(clr_module module, uint32_t mode, const struct guid *interface);
/* As it is in the module, whatever has been made of it since. */
bool runtime_body(struct definition definition, struct il_body *body);

/* For hooks that the compiler puts in. They cannot be had after an attachment. */

/* Says what the hooks are to be given for a function, and whether it is to have any. */
typedef uintptr_t function_mapper(clr_function function, void *unused, com_bool *has_hooks);

struct hook_set {
    com_function enter, leave, tail_call;
};

bool runtime_set_hooks(function_mapper *mapper, const struct hook_set *hooks);
/* At the start of a catch or finally block: the stack pointer of its frame, or else 0. */
uintptr_t runtime_handler_frame(void);

/* ReJIT */

/* Has methods compiled again at their next call. The runtime then asks for each one's body. */
bool runtime_recompile(clr_module module, const token *methods, uint32_t count);
/* The same, also for those that it knows to have inlined them. */
bool runtime_recompile_with_inliners(clr_module module, const token *methods, uint32_t count);
/* Their next calls go to the code that they had at first. */
bool runtime_revert(clr_module module, const token *methods, uint32_t count);
/* `control` is what the runtime asks with. */
bool runtime_give_body(struct com_object *control, const struct il_rewritten *body);

typedef void frame_visitor(void *context, clr_thread thread, uintptr_t address);

/* Stops all threads for a moment, as a collection does. `visit` must not call the runtime. */
void runtime_visit_frames(frame_visitor *visit, void *context);

struct running_code {
    clr_function function; /* or 0 */
    uintptr_t version;     /* of its IL */
};

struct running_code runtime_code_at(uintptr_t address);
/* Whether it has been compiled more than once from that IL, and so is optimized by now. */
bool runtime_has_tiers(struct running_code code);
