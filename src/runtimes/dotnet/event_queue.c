#include "runtimes/dotnet/event_queue.h"

enum {
    /* The runtime marks a place up to which it is sorted after about 10 MB of events. */
    QUEUE_SIZE_MAX = 128 << 20
};

struct queued_event {
    struct nettrace_event event;
    uint64_t serial;
    uint8_t bytes[];
};

static size_t size_of(const struct nettrace_event *event)
{
    return sizeof(struct queued_event) + event->payload.size + event->stack.size;
}

static bool is_before(const struct queued_event *a, const struct queued_event *b)
{
    return a->event.time != b->event.time ? a->event.time < b->event.time : a->serial < b->serial;
}

static struct cursor copy_to(uint8_t *place, struct cursor bytes)
{
    if (bytes.size)
        memcpy(place, bytes.bytes, bytes.size);
    return cursor_over(place, bytes.size);
}

void event_queue_free(struct event_queue *queue)
{
    vector_for_each (item, &queue->heap)
        free(*item);
    vector_free(&queue->heap);
    free(queue->taken);
}

void event_queue_add(struct event_queue *queue, const struct nettrace_event *event)
{
    struct queued_event *item = allocate(1, size_of(event));
    item->event = *event;
    item->serial = queue->serial++;
    item->event.payload = copy_to(item->bytes, event->payload);
    item->event.stack = copy_to(item->bytes + event->payload.size, event->stack);
    queue->size += size_of(event);
    size_t place = queue->heap.count;
    vector_push(&queue->heap, item);
    struct queued_event **heap = queue->heap.items;
    for (; place && is_before(item, heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = item;
}

const struct nettrace_event *event_queue_next(struct event_queue *queue, uint64_t time)
{
    free(TAKE(queue->taken));
    struct queued_event **heap = queue->heap.items;
    if (!queue->heap.count || (heap[0]->event.time >= time && queue->size <= QUEUE_SIZE_MAX))
        return NULL;
    queue->taken = heap[0];
    queue->size -= size_of(&queue->taken->event);
    size_t count = --queue->heap.count;
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && is_before(heap[child + 1], heap[child]);
        if (is_before(heap[count], heap[child]))
            break;
        heap[place] = heap[child];
    }
    heap[place] = heap[count];
    return &queue->taken->event;
}
