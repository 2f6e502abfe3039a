/* Turns registers and a copy of the stack into native frames. */
#pragma once

#include "profile/event.h"
#include "unwind/code_finder.h"

struct native_frame {
    struct image *image;     /* NULL for a sampled address outside every known mapping */
    struct site *site;       /* NULL where there is no table */
    uint64_t address;        /* in the image; inside the call if `is_return` */
    uint64_t function_start; /* in the image; 0 if unknown */
    bool is_return;
    bool is_interrupted; /* its owner may set this: see FRAME_INTERRUPTED */
    bool is_generated;
    bool needs_plan;         /* of its region */
    bool lacks_caller;       /* the next frame of a ready chain is not its caller */
    uint64_t bias;           /* of its region */
    struct jit_piece *piece; /* likewise */
    enum step_way way;       /* by which it was left, if it is generated */
    /* The frame's part of the stack. It is empty if the unwinder could not step out of it. */
    uint64_t stack_low, stack_high;
};

static inline uint32_t flags_of_native_frame(const struct native_frame *native)
{
    return native->is_return ? FRAME_RETURN : native->is_interrupted ? FRAME_INTERRUPTED : 0;
}

typedef VECTOR(struct stray) stray_list;

/* A zeroed one needs an architecture. */
struct unwinder {
    const struct architecture *architecture;
    /* Its owner sets these two for each stack. */
    struct code_finder *finder;
    const struct stack_memory *memory;

    VECTOR(struct native_frame) frames; /* of the latest stack, leaf first */
    uint64_t other_stack; /* the frame pointer that led that one out of the copies, or 0 */
    stray_list strays;    /* of a ready chain: what follows its frames, after a wrong link */
    const struct site *frame_pointer_site;
    struct arena arena;
};

void unwinder_free(struct unwinder *unwinder);
/* One recording can hold the programs of two architectures. */
void unwinder_set_architecture(struct unwinder *unwinder, const struct architecture *architecture);

/* Fills `frames` with at most `limit`, and returns why it stopped short of the root, if it did. */
enum gap unwind(struct unwinder *unwinder, const struct registers *registers, size_t limit);
