#include "sampler/base/ring.h"

enum {
    /* An empty ring starts over once it is this far along, so that most of it is never touched. */
    WORKING_SIZE = 128 << 10,
};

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
    uint64_t skipped;
    bool is_empty;
    do {
        uint64_t tail = memory->tail;
        uint64_t offset = head % AGENT_RING_SIZE;
        is_empty = head == tail;
        bool starts_over = offset + size > AGENT_RING_SIZE || (is_empty && offset >= WORKING_SIZE);
        skipped = starts_over ? AGENT_RING_SIZE - offset : 0;
        if ((int64_t)(is_empty ? size : head + skipped + size - tail) > AGENT_RING_SIZE)
            return (struct reservation){0};
    } while (!atomic_compare_exchange_weak(&memory->head, &head, head + skipped + size));
    /* A filler takes up all that it skips until it is read, which would leave little room. */
    if (skipped && is_empty)
        memory->tail = head + skipped;
    else if (skipped)
        ring_seal(reservation_at(memory, head, skipped));
    return reservation_at(memory, head + skipped, size);
}

void ring_seal(struct reservation reservation)
{
    reservation.record->seal = reservation.position + 1;
}
