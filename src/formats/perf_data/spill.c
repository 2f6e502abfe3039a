#include "formats/perf_data/spill.h"

#include "base/hash.h"
#include "base/system.h"
#include "io/input.h"

#include <inttypes.h>
#include <unistd.h>

/* Any record fits. What a slot leaves unused is a hole in the file. */
#define SLOT_SIZE ((off_t)1 << 16)

enum {
    DIGESTED_SIZE = 64,
    BATCH_SIZE_MAX = 128 << 10,
    /* A read of its own takes as long as copying so many more bytes. */
    BATCH_GAP_MAX = 16 << 10,
    /* Each CPU has one batch in use. Beyond so many, records are read singly. */
    BUFFERS_MAX = 64,
};

struct spill_batch {
    int descriptor;
    uint32_t ticket_count;
    uint64_t start, end;
    uint64_t needed_end;  /* before the unused part of its last record */
    struct buffer memory; /* empty until it is read */
};

void spill_free(struct spill *spill)
{
    if (spill->is_open)
        close_indirect(&spill->descriptor);
    vector_free(&spill->free_slots);
    buffer_free(&spill->taken);
    vector_for_each (batch, &spill->batches)
        buffer_free(&batch->memory);
    vector_for_each (memory, &spill->free_buffers)
        buffer_free(memory);
    vector_free(&spill->batches);
    vector_free(&spill->free_batches);
    vector_free(&spill->free_buffers);
}

static bool fits_open_batch(const struct spill *spill, const struct spill_ticket *ticket,
                            uint64_t end)
{
    const struct spill_batch *batch = &spill->batches.items[spill->open_batch - 1];
    return batch->descriptor == ticket->descriptor &&
           ticket->offset - batch->needed_end <= BATCH_GAP_MAX &&
           end - batch->start <= BATCH_SIZE_MAX;
}

static void open_batch(struct spill *spill, const struct spill_ticket *first)
{
    struct spill_batch batch = {first->descriptor, .start = first->offset};
    if (spill->free_batches.count) {
        spill->open_batch = spill->free_batches.items[--spill->free_batches.count];
        spill->batches.items[spill->open_batch - 1] = batch;
    } else {
        vector_push(&spill->batches, batch);
        spill->open_batch = (uint32_t)spill->batches.count;
    }
}

static uint32_t join_batch(struct spill *spill, const struct spill_ticket *ticket,
                           size_t whole_size)
{
    uint64_t end = ticket->offset + whole_size;
    if (!spill->open_batch || !fits_open_batch(spill, ticket, end))
        open_batch(spill, ticket);
    struct spill_batch *batch = &spill->batches.items[spill->open_batch - 1];
    batch->ticket_count++;
    batch->end = end;
    batch->needed_end = ticket->offset + ticket->size;
    return spill->open_batch;
}

static struct spill_ticket store(struct spill *spill, struct cursor body, int input)
{
    if (input >= 0)
        return (struct spill_ticket){body.origin, input, .size = (uint16_t)body.size};
    if (!spill->is_open && !spill->has_failed) {
        struct error ignored;
        spill->descriptor = temporary_file_open(&ignored);
        spill->is_open = spill->descriptor >= 0;
        spill->has_failed = !spill->is_open;
    }
    if (spill->has_failed)
        return (struct spill_ticket){0};
    uint32_t slot = spill->free_slots.count ? spill->free_slots.items[--spill->free_slots.count]
                                            : spill->slot_count++;
    spill->has_failed =
        pwrite(spill->descriptor, body.bytes, body.size, slot * SLOT_SIZE) != (ssize_t)body.size;
    return (struct spill_ticket){slot * SLOT_SIZE, spill->descriptor,
                                 .size = spill->has_failed ? 0 : (uint16_t)body.size};
}

static uint32_t digest_of(struct cursor stored)
{
    return (uint32_t)hash_bytes(stored.bytes, min_u64(stored.size, DIGESTED_SIZE));
}

struct spill_ticket spill_put(struct spill *spill, struct cursor *body, struct cursor unused,
                              int input)
{
    struct cursor stored = *body;
    stored.size = unused.size ? (size_t)(unused.bytes - body->bytes) : body->size;
    struct spill_ticket ticket = store(spill, stored, input);
    ticket.digest = digest_of(stored);
    ticket.batch = input >= 0 ? join_batch(spill, &ticket, body->size) : 0;
    ticket.unused = ticket.size ? (uint16_t)unused.size : 0;
    body->bytes += ticket.size + ticket.unused;
    body->size -= ticket.size + ticket.unused;
    return ticket;
}

static bool read_singly(struct spill *spill, struct spill_ticket ticket, struct cursor *body,
                        struct error *error)
{
    bool is_temporary = !ticket.batch;
    if (is_temporary)
        vector_push(&spill->free_slots, (uint32_t)(ticket.offset / SLOT_SIZE));
    struct cursor rest = *body;
    if (!read_at(ticket.descriptor, ticket.offset, ticket.size, &spill->taken, body, error))
        return is_temporary && fail_errno(error, "Set TMPDIR to another folder.",
                                          "cannot read back a file in %s", temporary_folder());
    buffer_extend(&spill->taken, ticket.unused);
    buffer_add(&spill->taken, rest.bytes, rest.size);
    body->bytes = (const uint8_t *)spill->taken.bytes;
    body->size = spill->taken.size;
    return true;
}

/* Leaves it unread if that would not pay, or take too much memory. */
static bool read_batch(struct spill *spill, struct spill_batch *batch, struct error *error)
{
    if (batch->memory.size || batch->ticket_count < 2 ||
        (!spill->free_buffers.count && spill->buffer_count == BUFFERS_MAX))
        return true;
    if (spill->free_buffers.count)
        batch->memory = spill->free_buffers.items[--spill->free_buffers.count];
    else
        spill->buffer_count++;
    return read_at(batch->descriptor, batch->start, (size_t)(batch->end - batch->start),
                   &batch->memory, &(struct cursor){0}, error);
}

static bool take_from_batch(struct spill *spill, struct spill_ticket ticket, struct cursor *body,
                            struct error *error)
{
    struct spill_batch *batch = &spill->batches.items[ticket.batch - 1];
    if (spill->open_batch == ticket.batch)
        spill->open_batch = 0;
    if (!read_batch(spill, batch, error))
        return false;
    if (batch->memory.size) {
        body->bytes = (const uint8_t *)batch->memory.bytes + (ticket.offset - batch->start);
        body->size += (size_t)ticket.size + ticket.unused;
    } else if (!read_singly(spill, ticket, body, error)) {
        return false;
    }
    if (--batch->ticket_count)
        return true;
    if (batch->memory.size)
        vector_push(&spill->free_buffers, batch->memory);
    batch->memory = (struct buffer){0};
    vector_push(&spill->free_batches, ticket.batch);
    return true;
}

bool spill_take(struct spill *spill, struct spill_ticket ticket, struct cursor *body,
                struct error *error)
{
    if (!(ticket.batch ? take_from_batch : read_singly)(spill, ticket, body, error))
        return false;
    return digest_of(cursor_over(body->bytes, ticket.size)) == ticket.digest ||
           fail(error, "Try again when nothing writes to it.",
                "the file changed while offset %" PRIu64 " was read", body->origin);
}
