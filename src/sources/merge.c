#include "sources/merge.h"

#include "base/system.h"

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

static uint64_t time_namespace_offset(void)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!read_file("/proc/self/timens_offsets", &text) ||
        !starts_with(buffer_text(&text), "monotonic"))
        return 0;
    char *next = text.bytes + strlen("monotonic");
    uint64_t seconds = (uint64_t)strtoll(next, &next, 10);
    return seconds * SECOND + strtoull(next, NULL, 10);
}

uint64_t kernel_clock(void)
{
    static bool known;
    static uint64_t offset;
    if (!known)
        offset = time_namespace_offset();
    known = true;
    return clock_nanoseconds(CLOCK_MONOTONIC) - offset;
}

uint64_t wall_clock_offset(void)
{
    return clock_nanoseconds(CLOCK_REALTIME) - kernel_clock();
}
