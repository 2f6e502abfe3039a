/* The table of ICorProfilerCallback11, through which the runtime calls the profiler. */
#pragma once

#include "coreclr/com.h"

enum callback_slot {
    SLOT_INITIALIZE = 3,
    SLOT_SHUTDOWN = 4,
    SLOT_MODULE_LOAD_STARTED = 13,
    SLOT_MODULE_LOAD_FINISHED = 14,
    SLOT_MODULE_UNLOAD_STARTED = 15,
    SLOT_JIT_COMPILATION_STARTED = 23,
    SLOT_JIT_COMPILATION_FINISHED = 24,
    SLOT_JIT_INLINING = 28,
    SLOT_EXCEPTION_UNWIND_FUNCTION_ENTER = 62,
    SLOT_EXCEPTION_UNWIND_FUNCTION_LEAVE = 63,
    SLOT_EXCEPTION_UNWIND_FINALLY_ENTER = 64,
    SLOT_EXCEPTION_CATCHER_ENTER = 66,
    SLOT_INITIALIZE_FOR_ATTACH = 80,
    SLOT_GET_REJIT_PARAMETERS = 84,
    SLOT_REJIT_ERROR = 86,
    SLOT_LOAD_AS_NOTIFICATION_ONLY = 97,
    CALLBACK_SLOT_COUNT
};

/* The caller removes the arguments, so a function may leave out those that it does not use. */
typedef com_function callback_table[CALLBACK_SLOT_COUNT];
