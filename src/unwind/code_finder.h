/*
 * How the unwinder gets from an address of the target to the code there, and what it knows of it.
 */
#pragma once

#include "unwind/step_plan.h"
#include "unwind/table.h"

struct image;
struct jit_piece;

/* What lies at an address of the target. */
struct code_region {
    struct image *image;        /* the caller's; only passed through */
    struct unwind_table *table; /* NULL for generated code and for a file that cannot be read */
    uint64_t bias;              /* an address in the target, less the same address in the image */
    bool is_generated;
    bool needs_plan;
    bool has_fixed_plans;    /* they depend on nothing but the file and the place in it */
    struct jit_piece *piece; /* of generated code, or NULL; only passed through */
    struct cursor code;      /* of that piece, if it can be read */
};

/* One frame on the way up. */
struct position {
    struct registers registers;
    struct code_region region;
    struct site *site; /* NULL where there is no table */
    bool is_return;
};

struct code_finder {
    /* False if nothing executable is mapped there. */
    bool (*find)(struct code_finder *finder, uint64_t address, struct code_region *region);
    /* Fills in an empty plan, for a region that needs one. `callee` may be NULL. */
    void (*plan)(struct code_finder *finder, const struct position *position,
                 const struct jit_piece *callee, struct step_plan *plan);
    /* What has no table around an address: its size, which may be 0, and its start. May be NULL. */
    uint64_t (*find_hole)(struct code_finder *finder, uint64_t address, uint64_t *start);
};
