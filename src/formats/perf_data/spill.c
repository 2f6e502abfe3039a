#include "formats/perf_data/spill.h"

#include "base/hash.h"
#include "base/system.h"
#include "io/input.h"

#include <inttypes.h>
#include <unistd.h>

/* Any record fits. What a slot leaves unused is a hole in the file. */
#define SLOT_SIZE ((off_t)1 << 16)
#define DIGESTED_SIZE 64

void spill_free(struct spill *spill)
{
    if (spill->is_open)
        close_indirect(&spill->descriptor);
    vector_free(&spill->free_slots);
    buffer_free(&spill->taken);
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
    ticket.unused = ticket.size ? (uint16_t)unused.size : 0;
    body->bytes += ticket.size + ticket.unused;
    body->size -= ticket.size + ticket.unused;
    return ticket;
}

bool spill_take(struct spill *spill, struct spill_ticket ticket, struct cursor *body,
                struct error *error)
{
    bool is_temporary = spill->is_open && ticket.descriptor == spill->descriptor;
    if (is_temporary)
        vector_push(&spill->free_slots, (uint32_t)(ticket.offset / SLOT_SIZE));
    struct cursor rest = *body;
    if (!read_at(ticket.descriptor, ticket.offset, ticket.size, &spill->taken, body, error))
        return is_temporary && fail_errno(error, "Set TMPDIR to another folder.",
                                          "cannot read back a file in %s", temporary_folder());
    if (digest_of(*body) != ticket.digest)
        return fail(error, "Try again when nothing writes to it.",
                    "the file changed while offset %" PRIu64 " was read", body->origin);
    buffer_extend(&spill->taken, ticket.unused);
    buffer_add(&spill->taken, rest.bytes, rest.size);
    body->bytes = (const uint8_t *)spill->taken.bytes;
    body->size = spill->taken.size;
    return true;
}
