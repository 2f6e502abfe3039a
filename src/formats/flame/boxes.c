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
            vector_push(&boxes, (struct flame_box){node, start});
        id = width >= NARROWEST_FRAME ? id + 1 : node->end;
    }
    return boxes;
}

/* By width alone, a recursion that is everywhere equally wide would lose all its rows at once. */
static double prominence_of(const struct flame_box *box)
{
    return (double)box->node->total / (box->node->depth + 1.0);
}

static int compare_places(const void *left, const void *right)
{
    const struct flame_box *a = left;
    const struct flame_box *b = right;
    return (a->node > b->node) - (a->node < b->node);
}

/* A frame comes before all that are under it. */
static int compare_prominence(const void *left, const void *right)
{
    double a = prominence_of(left);
    double b = prominence_of(right);
    return (a < b) - (a > b) ?: compare_places(left, right);
}

flame_box_list flame_boxes_choose(const struct call_tree *tree, double scale, size_t room,
                                  flame_box_size *size_of, void *context)
{
    flame_box_list boxes = list_visible(tree, scale);
    vector_sort(&boxes, compare_prominence);
    size_t count = 0;
    for (size_t used = 0; count < boxes.count && used < room; count++)
        used += size_of(&boxes.items[count], context);
    boxes.count = count;
    vector_sort(&boxes, compare_places);
    return boxes;
}
