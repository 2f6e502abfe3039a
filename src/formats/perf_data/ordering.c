#include "formats/perf_data/ordering.h"

enum {
    /* The allocator's own words, and a place in the heap. */
    RECORD_OVERHEAD = 32
};

void ordering_free(struct ordering *ordering)
{
    while (ordering_oldest(ordering))
        ordering_drop_oldest(ordering);
    vector_free(&ordering->runs);
}

static size_t memory_for(const struct perf_record *record)
{
    return RECORD_OVERHEAD + sizeof(struct held_record) + record->body.size;
}

static bool is_before(const struct held_record *a, const struct held_record *b)
{
    return a->time != b->time ? a->time < b->time : a->sequence < b->sequence;
}

static void add_run(struct ordering *ordering, struct held_record *first)
{
    vector_push(&ordering->runs, first);
    struct held_record **heap = ordering->runs.items;
    size_t place = ordering->runs.count - 1;
    for (; place && is_before(first, heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = first;
}

static void replace_oldest_run(struct ordering *ordering, struct held_record *first)
{
    struct held_record **heap = ordering->runs.items;
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < ordering->runs.count; place = child) {
        child += child + 1 < ordering->runs.count && is_before(heap[child + 1], heap[child]);
        if (is_before(first, heap[child]))
            break;
        heap[place] = heap[child];
    }
    heap[place] = first;
}

struct held_record *ordering_add(struct ordering *ordering, const struct perf_record *record,
                                 uint64_t time)
{
    struct held_record *held = reallocate(NULL, 1, sizeof *held + record->body.size);
    *held = (struct held_record){.time = time, .sequence = ordering->sequence++, .record = *record};
    held->record.body.bytes = memcpy(held->bytes, record->body.bytes, record->body.size);
    if (ordering->newest && ordering->newest->time <= time)
        ordering->newest->next = held;
    else
        add_run(ordering, held);
    ordering->newest = held;
    ordering->size += memory_for(record);
    return held;
}

void ordering_drop_oldest(struct ordering *ordering)
{
    struct held_record *oldest = ordering->runs.items[0];
    replace_oldest_run(ordering,
                       oldest->next ? oldest->next : ordering->runs.items[--ordering->runs.count]);
    if (oldest == ordering->newest)
        ordering->newest = NULL;
    ordering->size -= memory_for(&oldest->record);
    free(oldest);
}
