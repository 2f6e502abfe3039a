#include "formats/perf_data/ordering.h"

#include "base/pages.h"

enum {
    BLOCK_SIZE = 1 << 20
};

/* Records go in about the order in which they came, so they are allocated and freed together. */
struct record_block {
    struct record_block *next_spare;
    size_t size, used;
    size_t references; /* its runs, and the ordering while it fills it */
    _Alignas(struct held_record) char bytes[];
};

static void release_block(struct ordering *ordering, struct record_block *block)
{
    if (!block || --block->references)
        return;
    ordering->size -= block->size;
    if (block->size > BLOCK_SIZE || ordering->is_complete) {
        free(block);
        return;
    }
    block->next_spare = ordering->spares;
    ordering->spares = block;
}

void ordering_complete(struct ordering *ordering)
{
    ordering->is_complete = true;
    release_block(ordering, TAKE(ordering->block));
    for (struct record_block *block; (block = ordering->spares); free(block))
        ordering->spares = block->next_spare;
}

void ordering_free(struct ordering *ordering)
{
    ordering_complete(ordering);
    vector_for_each (run, &ordering->runs)
        release_block(ordering, run->block);
    vector_free(&ordering->runs);
}

static void begin_block(struct ordering *ordering, size_t wanted)
{
    bool is_first = !ordering->block;
    release_block(ordering, ordering->block);
    size_t room = max_u64(wanted, BLOCK_SIZE);
    struct record_block *block = ordering->spares;
    if (block && room == BLOCK_SIZE) {
        ordering->spares = block->next_spare;
    } else {
        block = reallocate(NULL, 1, sizeof *block + room);
        if (!is_first)
            pages_prefault(block->bytes, room);
    }
    *block = (struct record_block){.size = room, .references = 1};
    ordering->block = block;
    ordering->size += room;
    ordering->newest = NULL;
}

static size_t room_for(size_t size)
{
    return sizeof(struct held_record) + size + -size % _Alignof(struct held_record);
}

static bool is_before(const struct record_run *a, const struct record_run *b)
{
    return a->time != b->time ? a->time < b->time : a->sequence < b->sequence;
}

static void add_run(struct ordering *ordering, struct held_record *first)
{
    struct record_run run = {first->time, ordering->sequence++, first, ordering->block};
    run.block->references++;
    vector_push(&ordering->runs, run);
    struct record_run *heap = ordering->runs.items;
    size_t place = ordering->runs.count - 1;
    for (; place && is_before(&run, &heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = run;
}

struct held_record *ordering_add(struct ordering *ordering, uint64_t time, size_t size)
{
    if (!ordering->block || room_for(size) > ordering->block->size - ordering->block->used)
        begin_block(ordering, room_for(size));
    struct held_record *held = (void *)(ordering->block->bytes + ordering->block->used);
    ordering->block->used += room_for(size);
    *held = (struct held_record){.time = time, .size = (uint32_t)size};
    if (ordering->newest && ordering->newest->time <= time)
        ordering->newest->has_next = true;
    else
        add_run(ordering, held);
    return ordering->newest = held;
}

static void replace_oldest_run(struct ordering *ordering, struct record_run run)
{
    struct record_run *heap = ordering->runs.items;
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < ordering->runs.count; place = child) {
        child += child + 1 < ordering->runs.count && is_before(&heap[child + 1], &heap[child]);
        if (is_before(&run, &heap[child]))
            break;
        heap[place] = heap[child];
    }
    heap[place] = run;
}

void ordering_drop_oldest(struct ordering *ordering)
{
    struct record_run run = ordering->runs.items[0];
    if (run.first == ordering->newest)
        ordering->newest = NULL;
    if (run.first->has_next) {
        run.first = (void *)((char *)run.first + room_for(run.first->size));
        run.time = run.first->time;
    } else {
        release_block(ordering, run.block);
        run = ordering->runs.items[--ordering->runs.count];
    }
    replace_oldest_run(ordering, run);
}
