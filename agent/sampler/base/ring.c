#include "sampler/base/ring.h"

enum {
    RECORDS_PER_THREAD = 8,
};

static uint64_t working_size_min = 128 * 1024;

void ring_widen(uint64_t size)
{
    working_size_min = size;
}

/*
 * An empty ring starts over once it is this far along, so that most of it is never touched. That
 * much is then all the room there is, until the reader has caught up.
 */
static uint64_t working_size(const struct agent_memory *memory, size_t record_size)
{
    return working_size_min + (uint64_t)RECORDS_PER_THREAD * memory->thread_count * record_size;
}

static struct reservation reservation_at(struct agent_memory *memory, uint64_t position,
                                         uint64_t size)
{
    struct agent_record *record = (void *)(memory->ring + position % AGENT_RING_SIZE);
    record->size = (uint32_t)size;
    record->libraries = 0;
    return (struct reservation){record, position};
}

struct reservation ring_reserve(struct agent_memory *memory, size_t size)
{
    const size_t unit = sizeof(struct agent_record);
    size = (size + 2 * unit - 1) / unit * unit;
    uint64_t head = memory->head;
    uint64_t filler;
    do {
        uint64_t tail = memory->tail;
        uint64_t offset = head % AGENT_RING_SIZE;
        bool starts_over = offset + size > AGENT_RING_SIZE ||
                           (head == tail && offset >= working_size(memory, size));
        filler = starts_over ? AGENT_RING_SIZE - offset : 0;
        if ((int64_t)(head + filler + size - tail) > AGENT_RING_SIZE)
            return (struct reservation){0};
    } while (!atomic_compare_exchange_weak(&memory->head, &head, head + filler + size));
    if (filler)
        ring_seal(reservation_at(memory, head, filler));
    return reservation_at(memory, head + filler, size);
}

void ring_seal(struct reservation reservation)
{
    reservation.record->seal = reservation.position + 1;
}
