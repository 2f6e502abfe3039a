/* Turns registers and a copy of the stack into native frames. */
#pragma once

#include "profile/profile.h"
#include "unwind/table.h"

struct image;

/* What lies at an address of the target. */
struct code_region {
    struct image *image;        /* the caller's; only passed through */
    struct unwind_table *table; /* NULL for generated code and for a file that cannot be read */
    uint64_t bias;              /* an address in the target, less the same address in the image */
    bool is_generated;
};

struct code_finder {
    /* False if nothing executable is mapped there. */
    bool (*find)(struct code_finder *finder, uint64_t address, struct code_region *region);
};

struct native_frame {
    struct image *image;     /* NULL for a sampled address outside every known mapping */
    uint64_t address;        /* in the image; inside the call if `is_return` */
    uint64_t function_start; /* in the image; 0 if unknown */
    bool is_return;
    /* The frame's part of the stack. It is empty if the unwinder could not step out of it. */
    uint64_t stack_low, stack_high;
};

struct unwinder {
    const struct architecture *architecture;
    VECTOR(struct native_frame) frames; /* of the latest stack, leaf first */
    const struct site *frame_pointer_site;
    struct arena arena;
};

void unwinder_init(struct unwinder *unwinder, const struct architecture *architecture);
void unwinder_free(struct unwinder *unwinder);

/* Fills `frames` with at most `limit`, and returns why it stopped short of the root, if it did. */
enum gap unwind(struct unwinder *unwinder, struct code_finder *finder,
                const struct registers *registers, const struct stack_memory *memory, size_t limit);
