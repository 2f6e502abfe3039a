/* Decides which Python frames each native frame of a stack is running. */
#pragma once

#include "abi/capture.h"
#include "runtimes/python/interpreter.h"
#include "unwind/unwinder.h"

/* A stretch of a capture's Python entries. */
struct python_span {
    size_t first, end;
    bool is_missing; /* there must be frames, but the capture does not have them */
    bool is_jit;     /* the native frame is code from CPython's JIT, and so part of the loop */
    bool lacks_line; /* of its first frame, which the JIT stores only before it calls out */
};

struct python_run {
    uint64_t anchor;
    struct python_span span;
};

/* It is reused from one stack to the next. A zeroed one is empty. */
struct python_interleaving {
    VECTOR(struct python_run) runs; /* without their compiled frames */
    bool has_compiled_frames;
    VECTOR(struct python_span) spans; /* one for each native frame */
    struct python_span outer;         /* the frames beyond the last native frame */
};

struct python_stack {
    const struct image *image; /* of the interpreter */
    uint64_t bias;
    const struct python_interpreter *interpreter;
    bool was_walked;
    const struct python_entry *entries;
    size_t entry_count;
    const struct native_frame *natives; /* leaf first */
    size_t native_count;
    bool reaches_root;
    const struct registers *registers; /* of the leaf */
    const struct stack_memory *memory;
};

/* Whether a frame in an interpreter's file is an activation of its evaluation loop. */
static inline bool python_is_loop(const struct python_interpreter *python,
                                  const struct native_frame *native)
{
    return native->address - python->loop_start < python->loop_size ||
           (python->cold_loop_start && native->function_start == python->cold_loop_start);
}

void python_interleaving_free(struct python_interleaving *interleaving);
void python_interleave(struct python_interleaving *interleaving, const struct python_stack *stack);
