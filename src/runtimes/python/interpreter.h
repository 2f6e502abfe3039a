/* Recognizes a CPython executable or library by its symbols, which even a stripped one has. */
#pragma once

#include "abi/capture.h"
#include "abi/python_layout.h"
#include "runtimes/runtime.h"

extern const struct runtime python_runtime;

struct python_interpreter {
    struct interpreter base; /* its state is _PyRuntime */
    uint32_t version;        /* as in PY_VERSION_HEX; before 3.11, without the patch level */
    uint64_t code_type;      /* the address of PyCode_Type in the file, or 0 */
    struct python_layout layout;
};

static inline const struct python_interpreter *python_of(const struct interpreter *interpreter)
{
    return CONTAINER_OF(interpreter, const struct python_interpreter, base);
}

/* NULL if the binary holds no interpreter. The caller frees it. */
struct interpreter *python_interpreter_of(struct binary *binary);
/* Whether the data that goes with this mapping of an interpreter's file holds a thread. */
bool python_has_started(const struct region *region, int32_t pid);

/* What a sampler needs in order to walk the CPython of a process. Zeros if it runs none. */
struct known_python {
    struct python_process process;
    uint64_t runtime_size;
    uint64_t code_generation;
};

struct known_python known_python_of(struct known_interpreter known);
/* The section for the entries that the walker has reported in a record. It borrows them. */
struct runtime_section python_section(const struct capture_record *record, const void *entries);
