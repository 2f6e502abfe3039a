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

static inline const struct python_entry *python_entries(const struct interpreted_stack *stack)
{
    return stack->entries;
}

void python_interleaving_free(struct python_interleaving *interleaving);
void python_interleave(struct python_interleaving *interleaving,
                       const struct interpreted_stack *stack);
