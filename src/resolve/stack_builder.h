/*
 * Makes one stack out of a capture: kernel frames, native frames, and interpreted ones among them.
 */
#pragma once

#include "process/tasks.h"
#include "resolve/capture.h"
#include "resolve/interpreters.h"
#include "resolve/kernel_frames.h"
#include "runtimes/jit/table.h"
#include "unwind/unwinder.h"

/* Its owner fills in the first group, which it borrows, and sets up the unwinder. */
struct stack_builder {
    struct profile *profile;
    struct symbolizer *symbolizer;
    struct interpreters *interpreters;
    struct jit_table *generated;
    bool kernel_is_hidden;
    struct kernel_frames kernel;

    struct unwinder unwinder;
    bool lacks_mapping; /* the latest stack broke, and has met an address outside all mappings */
    bool has_unchecked_chains;
    placed_frames interpreted;
    frame_list frames;     /* leaf first */
    size_t counted_frames; /* those that count against the limit */
    /* The stack before, root first. Most of the next one is usually the same. */
    VECTOR(stack_id) previous;
};

void stack_builder_free(struct stack_builder *builder);
/* After a renewal of the profile. */
void stack_builder_forget_ids(struct stack_builder *builder);

stack_id stack_builder_build(struct stack_builder *builder, const struct live_process *process,
                             const struct capture *capture);
