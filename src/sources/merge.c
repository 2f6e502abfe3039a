#include "sources/merge.h"

void merge_free(struct merge *merge)
{
    vector_free(&merge->queues);
    vector_free(&merge->heap);
}

void merge_remove(struct merge *merge, const struct record_queue *queue)
{
    for (size_t i = merge->queues.count; i-- > 0;) {
        if (merge->queues.items[i] == queue) {
            merge->queues.items[i] = merge->queues.items[--merge->queues.count];
            return;
        }
    }
}

static void sift_down(struct merge *merge, size_t parent)
{
    struct merge_head *heap = merge->heap.items;
    for (size_t child; (child = 2 * parent + 1) < merge->heap.count; parent = child) {
        child += child + 1 < merge->heap.count && heap[child + 1].time < heap[child].time;
        if (heap[parent].time <= heap[child].time)
            break;
        struct merge_head moved = heap[parent];
        heap[parent] = heap[child];
        heap[child] = moved;
    }
}

static bool is_due(struct merge_head *head, uint64_t horizon)
{
    return head->queue->peek(head->queue, &head->time) && head->time <= horizon;
}

void merge_drain(struct merge *merge, uint64_t horizon)
{
    vector_for_each (queue, &merge->queues) {
        struct merge_head head = {.queue = *queue};
        if (is_due(&head, horizon))
            vector_push(&merge->heap, head);
    }
    for (size_t i = merge->heap.count / 2; i-- > 0;)
        sift_down(merge, i);
    while (merge->heap.count) {
        struct merge_head *oldest = merge->heap.items;
        oldest->queue->consume(oldest->queue);
        if (!is_due(oldest, horizon))
            *oldest = merge->heap.items[--merge->heap.count];
        sift_down(merge, 0);
    }
}
