#include "formats/perf_data/ordering.h"

enum {
    BLOCK_SIZE = 256 << 10
};

/* Records go in about the order in which they came, so they are allocated and freed together. */
struct record_block {
    size_t size, used;
    size_t references; /* its records, and the ordering while it fills it */
    _Alignas(struct held_record) char bytes[];
};

static void release_block(struct ordering *ordering, struct record_block *block)
{
    if (!block || --block->references)
        return;
    ordering->size -= block->size;
    free(block);
}

void ordering_free(struct ordering *ordering)
{
    while (ordering_oldest(ordering))
        ordering_drop_oldest(ordering);
    release_block(ordering, TAKE(ordering->block));
    vector_free(&ordering->runs);
}

static void *allocate_in_block(struct ordering *ordering, size_t size)
{
    size += -size % _Alignof(struct held_record);
    struct record_block *block = ordering->block;
    if (!block || size > block->size - block->used) {
        release_block(ordering, block);
        size_t room = max_u64(size, BLOCK_SIZE);
        block = ordering->block = reallocate(NULL, 1, sizeof *block + room);
        *block = (struct record_block){.size = room, .references = 1};
        ordering->size += room;
    }
    block->references++;
    block->used += size;
    return block->bytes + block->used - size;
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
    struct held_record *held = allocate_in_block(ordering, sizeof *held + record->body.size);
    *held = (struct held_record){.block = ordering->block,
                                 .time = time,
                                 .sequence = ordering->sequence++,
                                 .record = *record};
    held->record.body.bytes = memcpy(held->bytes, record->body.bytes, record->body.size);
    if (ordering->newest && ordering->newest->time <= time)
        ordering->newest->next = held;
    else
        add_run(ordering, held);
    ordering->newest = held;
    return held;
}

void ordering_drop_oldest(struct ordering *ordering)
{
    struct held_record *oldest = ordering->runs.items[0];
    replace_oldest_run(ordering,
                       oldest->next ? oldest->next : ordering->runs.items[--ordering->runs.count]);
    if (oldest == ordering->newest)
        ordering->newest = NULL;
    release_block(ordering, oldest->block);
}
