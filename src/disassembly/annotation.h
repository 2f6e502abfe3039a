/* A function's instructions beside their costs, as rows for the report, the browser and the page.
 */
#pragma once

#include "analysis/costs/line_costs.h"
#include "profile/kept_code.h"

enum annotation_row_kind {
    ANNOTATION_PLACE, /* the line of source that the next instructions are from */
    ANNOTATION_INSTRUCTION,
    ANNOTATION_SKIPPED, /* stands for instructions without a cost */
};

struct annotation_row {
    enum annotation_row_kind kind;
    char *text; /* not escaped; of a place, it says what is inlined there, or is "" */
    /* A place has only the file and the line. Samples are on their causes: see instructions.h. */
    struct line_cost cost;
    uint64_t sampled; /* the weight of the samples that have this very address */
    uint64_t label;   /* its address as it is shown: in generated code, from the function's start */
    uint32_t own_line; /* of a place in inlined code: the real function's line */
    bool is_target;
    bool names_callee; /* the text does */
    bool has_target;   /* it branches to the instruction whose label is `target` */
    uint64_t target;
};

/* The innermost level of a frame in the code. */
struct annotated_node {
    uint32_t node;
    frame_id frame;
    bool is_wanted;
};

/* One piece of code. A function has several if it was split, cloned or compiled again. */
struct annotation {
    const struct kept_code *code;
    function_id host; /* the real function */
    struct folded_cost sum;
    struct folded_cost wanted; /* the part of the function that was asked for, if that is inlined */
    uint64_t sampled;
    bool moves_samples, has_inlined_samples;
    VECTOR(struct annotated_node) nodes; /* of the tree, in preorder */
    VECTOR(struct annotation_row) rows;  /* empty until annotation_list() */
};

/* A zeroed one is empty. It borrows the profile and the code. */
struct annotations {
    VECTOR(struct annotation) list; /* the costliest first */
    struct folded_cost missing;     /* at addresses whose code could not be had */
};

/* Finds code that the profile has not kept. Embed it. */
struct code_supplier {
    /* NULL if there is none. The code lives as long as the supplier. */
    const struct kept_code *(*find)(struct code_supplier *supplier, const struct profile *profile,
                                    const struct frame *frame);
};

/*
 * The code in which these functions have run, inlined or not; for a count of 0, all that is kept.
 * The supplier may be NULL.
 */
struct annotations annotations_of(const struct cost_tree *tree, const function_id *functions,
                                  size_t count, struct code_supplier *supplier);
void annotations_free(struct annotations *annotations);

struct annotation_style {
    size_t whole_up_to; /* instructions; of more, only those near a cost are listed */
    size_t context;     /* how near */
    /* Leaves out data, and the large numbers in generated code, which are the process's own. */
    bool is_for_sharing;
};

bool annotation_list(struct annotation *annotation, const struct cost_tree *tree,
                     struct annotation_style style, struct error *error);

/* Whether the event's frames are at the instructions that had the cost. */
bool has_instruction_costs(const struct event_type *type);
/* Sentences on how far the event's samples are from the instructions that caused them, or "". */
const char *annotation_caveat(const struct annotation *annotation, const struct event_type *type);
