#include "resolve/offline/naming_queue.h"

enum {
    /* Reading so many events takes about as long as opening a large debug file. */
    HELD_SIZE_MAX = 16 << 20,
    /* Of that, for strays and payloads. Samples that have many take longer, so fewer are enough. */
    HELD_PAYLOADS_MAX = 4 << 20,
    /* It takes longer to wake the other thread than to name a frame. */
    EVENTS_PER_SENDING = 1024,
};

void naming_queue_free(struct naming_queue *queue)
{
    held_events_free(&queue->held);
    vector_free(&queue->open_counts);
}

static bool release(struct sink *sink, const struct event *event, struct error *error)
{
    struct naming_queue *queue = CONTAINER_OF(sink, struct naming_queue, releaser);
    size_t needed = queue->open_counts.items[queue->released++];
    symbolizer_await(queue->symbolizer, needed - queue->answered);
    queue->answered = needed;
    return queue->next->accept(queue->next, event, error);
}

bool naming_queue_flush(struct naming_queue *queue, struct error *error)
{
    symbolizer_send(queue->symbolizer);
    queue->releaser.accept = release;
    queue->released = queue->answered = 0;
    bool accepted = held_events_release(&queue->held, &queue->releaser, error);
    queue->open_counts.count = 0;
    if (accepted)
        symbolizer_await(queue->symbolizer, symbolizer_open_count(queue->symbolizer));
    return accepted;
}

bool naming_queue_add(struct naming_queue *queue, const struct event *event, struct error *error)
{
    size_t open_count = symbolizer_open_count(queue->symbolizer);
    if (!open_count)
        return queue->next->accept(queue->next, event, error);
    /* The first questions go early, since they may have a debug file to open. */
    size_t count = queue->open_counts.count;
    if (count % EVENTS_PER_SENDING == 0 || !(count & (count - 1)))
        symbolizer_send(queue->symbolizer);
    held_events_add(&queue->held, event);
    vector_push(&queue->open_counts, (uint32_t)open_count);
    size_t payloads = queue->held.size - queue->held.events.count * sizeof *event;
    return (queue->held.size < HELD_SIZE_MAX && payloads < HELD_PAYLOADS_MAX) ||
           naming_queue_flush(queue, error);
}
