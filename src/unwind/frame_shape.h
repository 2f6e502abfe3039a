/* What a function has done to the stack at each of its instructions, as read from its code. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>

struct frame_shape {
    /* From the stack pointer to just above the return address, or 0 if that is not known. */
    uint32_t size;
    /* How far below that top the caller's frame pointer is saved, or 0 if it is untouched. */
    uint32_t saved_at;
    bool is_linked; /* the frame pointer points at that place, right under the return address */
};

struct shape_run {
    uint64_t start, end;
    struct frame_shape shape;
};

/* A zeroed set is empty. */
struct frame_shapes {
    VECTOR(struct shape_run) runs; /* sorted */
};

static inline void frame_shapes_free(struct frame_shapes *shapes)
{
    vector_free(&shapes->runs);
}

/* Before the instruction at this address runs. NULL if it is not known. */
static inline const struct frame_shape *frame_shapes_find(const struct frame_shapes *shapes,
                                                          uint64_t address)
{
    const struct shape_run *run =
        shapes->runs.items ? vector_find_range(&shapes->runs, address) : NULL;
    return run ? &run->shape : NULL;
}
