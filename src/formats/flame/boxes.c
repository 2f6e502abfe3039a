#include "formats/flame/boxes.h"

#include <math.h>

/*
 * Of a crowd of narrow frames, those that straddle a pixel stand in for the rest, so that their
 * caller does not seem to have taken the time itself. Nothing under them is drawn.
 */
static flame_box_list list_visible(const struct call_tree *tree, double scale)
{
    flame_box_list boxes = {0};
    AUTO_FREE VECTOR(uint64_t) next_start = {0}; /* by depth */
    vector_push(&next_start, 0);
    for (uint32_t id = 0; id < tree->nodes.count;) {
        const struct call_node *node = &tree->nodes.items[id];
        vector_resize(&next_start, (size_t)node->depth + 2);
        uint64_t start = next_start.items[node->depth];
        next_start.items[node->depth] += node->total;
        next_start.items[node->depth + 1] = start;
        double left = (double)start * scale;
        double width = (double)node->total * scale;
        if (width >= NARROWEST_FRAME || floor(left) < floor(left + width))
            vector_push(&boxes, (struct flame_box){node, .start = start});
        id = width >= NARROWEST_FRAME ? id + 1 : node->end;
    }
    return boxes;
}

/* By width alone, a recursion that is everywhere equally wide would lose all its rows at once. */
static double prominence_of(const struct flame_box *box)
{
    return (double)box->node->total / (box->node->depth + 1.0);
}

flame_box_list flame_boxes_choose(const struct call_tree *tree, double scale, size_t room,
                                  flame_box_size *size_of, void *context)
{
    flame_box_list boxes = list_visible(tree, scale);
    /* The bits of a positive double are in its order. A frame comes before all that are under it.
     */
    vector_for_each (box, &boxes) {
        memcpy(&box->order, &(double){prominence_of(box)}, sizeof box->order);
        box->order = ~box->order;
    }
    vector_sort_by(&boxes, order);
    size_t count = 0;
    for (size_t used = 0; count < boxes.count && used < room; count++) {
        struct flame_box *box = &boxes.items[count];
        box->rank = (uint32_t)count;
        box->order = (uint64_t)(box->node - tree->nodes.items);
        used += size_of(box, context);
    }
    boxes.count = count;
    vector_sort_by(&boxes, order);
    return boxes;
}
