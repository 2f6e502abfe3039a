#include "symbols/spans.h"

#include <stdbool.h>

void spans_free(struct spans *spans)
{
    vector_free(&spans->list);
}

void spans_add(struct spans *spans, struct span span)
{
    if (span.start < span.end)
        vector_push(&spans->list, span);
}

static void heap_push(struct spans *heap, struct span span)
{
    size_t hole = heap->list.count;
    vector_push(&heap->list, span);
    struct span *items = heap->list.items;
    for (; hole > 0 && items[(hole - 1) / 2].rank < span.rank; hole = (hole - 1) / 2)
        items[hole] = items[(hole - 1) / 2];
    items[hole] = span;
}

static void heap_pop(struct spans *heap)
{
    struct span *items = heap->list.items;
    size_t count = --heap->list.count;
    size_t hole = 0;
    for (size_t child = 1; child < count; hole = child, child = 2 * hole + 1) {
        child += child + 1 < count && items[child + 1].rank > items[child].rank;
        if (items[child].rank <= items[count].rank)
            break;
        items[hole] = items[child];
    }
    items[hole] = items[count];
}

static bool any_overlap(const struct spans *sorted)
{
    for (size_t i = 1; i < sorted->list.count; i++)
        if (sorted->list.items[i].start < sorted->list.items[i - 1].end)
            return true;
    return false;
}

void spans_flatten(struct spans *spans)
{
    vector_sort_by(&spans->list, start);
    if (!any_overlap(spans))
        return;
    const struct span *given = spans->list.items;
    size_t count = spans->list.count;
    CLEANUP(spans_free) struct spans open = {0};
    struct spans flat = {0};
    vector_reserve(&flat.list, count);
    uint64_t position = 0;
    for (size_t next = 0; next < count || open.list.count > 0;) {
        if (open.list.count == 0)
            position = given[next].start;
        while (next < count && given[next].start <= position)
            heap_push(&open, given[next++]);
        struct span piece = open.list.items[0];
        piece.start = position;
        if (next < count)
            piece.end = min_u64(piece.end, given[next].start);
        spans_add(&flat, piece);
        position = piece.end;
        while (open.list.count > 0 && open.list.items[0].end <= position)
            heap_pop(&open);
    }
    spans_free(spans);
    *spans = flat;
}

const struct span *spans_find(const struct spans *spans, uint64_t address)
{
    return vector_find_range(&spans->list, address);
}
