/* Which nodes of a call tree an image has room for, and where. */
#pragma once

#include "analysis/call_tree.h"

/* In pixels */
#define NARROWEST_FRAME 0.1

struct flame_box {
    const struct call_node *node;
    uint64_t start; /* the weight to its left */
    uint64_t order; /* while they are sorted */
    uint32_t rank;  /* how many boxes have been measured before it */
};

typedef VECTOR(struct flame_box) flame_box_list;

/* The bytes that a box takes in the file. */
typedef size_t flame_box_size(const struct flame_box *box, void *context);

/*
 * In preorder, and each with its parent. Leaves out what is too narrow at `scale` pixels for a unit
 * of weight, and then the narrowest and deepest of the rest until they fit in `room` bytes.
 */
flame_box_list flame_boxes_choose(const struct call_tree *tree, double scale, size_t room,
                                  flame_box_size *size_of, void *context);
