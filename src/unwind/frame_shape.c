#include "unwind/frame_shape.h"

void frame_shapes_free(struct frame_shapes *shapes)
{
    vector_free(&shapes->runs);
}

void frame_shapes_add(struct frame_shapes *shapes, struct shape_run run)
{
    struct shape_run *last = shapes->runs.count ? vector_last(&shapes->runs) : NULL;
    if (last && last->end == run.start && last->shape.size == run.shape.size &&
        last->shape.saved_at == run.shape.saved_at && last->shape.is_linked == run.shape.is_linked)
        last->end = run.end;
    else
        vector_push(&shapes->runs, run);
}

static int compare_runs(const void *a, const void *b)
{
    return compare_u64(((const struct shape_run *)a)->start, ((const struct shape_run *)b)->start);
}

void frame_shapes_sort(struct frame_shapes *shapes)
{
    vector_sort(&shapes->runs, compare_runs);
}

const struct frame_shape *frame_shapes_find(const struct frame_shapes *shapes, uint64_t address)
{
    size_t after = vector_count_up_to(&shapes->runs, start, address);
    return after && address < shapes->runs.items[after - 1].end
               ? &shapes->runs.items[after - 1].shape
               : NULL;
}
