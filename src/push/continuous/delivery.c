#include "push/continuous/delivery.h"

#include "base/system.h"
#include "ui/messages.h"

#include <inttypes.h>

#define COMPLAINT_INTERVAL (600 * SECOND)
#define FINISH_PATIENCE (5 * SECOND)

enum {
    /* Rate limiting is normal while a backlog is sent, so the first few get no warning. */
    BUSY_ANSWERS_TO_BEAR = 3
};

void delivery_add(struct delivery *delivery, const part_list *parts)
{
    struct spool *spool = &delivery->spool;
    struct error full;
    fail(&full, "--spool-size allows more.", "the spool is full at %" PRIu64 " KiB",
         spool->size_max >> 10);
    vector_for_each (part, parts) {
        for (struct time_span removed; spool_make_room(spool, part, &removed);)
            drops_add(&delivery->drops, DROP_SPOOL_FULL, removed, &full);
        struct error error;
        if (!spool_add(spool, part, delivery->failures, &error))
            drops_add(&delivery->drops, DROP_NOT_STORED, part->time, &error);
    }
}

static bool send_next(struct delivery *delivery)
{
    while (spool_take(&delivery->spool, &delivery->sending)) {
        part_free(&delivery->part);
        if (spool_read(&delivery->sending, &delivery->part)) {
            client_send(&delivery->client, &delivery->part);
            return true;
        }
        struct error damage;
        fail(&damage, "A loss of power can do that.", "a file in the spool is damaged");
        drops_add(&delivery->drops, DROP_DAMAGED, delivery->part.time, &damage);
        if (!spool_remove(&delivery->spool, &delivery->sending))
            break;
    }
    return false;
}

static void complain(struct delivery *delivery)
{
    const struct answer *answer = &delivery->latest;
    if (kernel_clock() < delivery->next_complaint ||
        (answer->verdict == ANSWER_BUSY && delivery->failures <= BUSY_ANSWERS_TO_BEAR))
        return;
    print_warning("%s. %s Trying again, and keeping the profiles in %s.", answer->problem.cause,
                  answer->problem.remedy, delivery->spool.path);
    delivery->has_complained = true;
    delivery->next_complaint = kernel_clock() + COMPLAINT_INTERVAL;
}

static void try_later(struct delivery *delivery)
{
    if (!delivery->failures)
        spool_sync(&delivery->spool, delivery->sending.descriptor);
    spool_entry_free(&delivery->sending);
    delivery->next_try = kernel_clock() + retry_delay(&delivery->latest, ++delivery->failures);
    complain(delivery);
}

static void count_success(struct delivery *delivery)
{
    delivery->accepted++;
    if (!delivery->has_complained)
        return;
    print_warning("the server takes profiles again");
    delivery->has_complained = false;
    delivery->next_complaint = 0;
}

static void settle(struct delivery *delivery)
{
    struct answer *answer = &delivery->latest;
    if (answer_is_temporary(answer) || answer->verdict == ANSWER_BAD_SETUP) {
        try_later(delivery);
        return;
    }
    delivery->failures = 0;
    delivery->progress_at = kernel_clock();
    /* An entry that cannot be removed, as on a read-only disk, would be sent in a loop. */
    if (!spool_remove(&delivery->spool, &delivery->sending))
        delivery->next_try = kernel_clock() + COMPLAINT_INTERVAL;
    CLEANUP(part_list_free) part_list smaller = {0};
    if (answer->verdict == ANSWER_ACCEPTED)
        count_success(delivery);
    else if (answer->verdict == ANSWER_TOO_LARGE && part_split(&delivery->part, &smaller))
        delivery_add(delivery, &smaller);
    else
        drops_add(&delivery->drops, DROP_REJECTED, delivery->part.time, &answer->problem);
}

bool delivery_step(struct delivery *delivery, int descriptor, uint64_t patience)
{
    uint64_t time = kernel_clock();
    if (time < delivery->next_try)
        patience = min_u64(patience, delivery->next_try - time);
    else if (!delivery->sending.name && !send_next(delivery) && descriptor < 0)
        return false;
    drops_tell(&delivery->drops, time);
    if (client_wait(&delivery->client, descriptor, patience, &delivery->latest))
        settle(delivery);
    return true;
}

void delivery_finish(struct delivery *delivery)
{
    /* Retry at once, since the server may be back. Only its own Retry-After still applies. */
    if (!delivery->latest.retry_after)
        delivery->next_try = 0;
    delivery->failures = 0;
    delivery->progress_at = kernel_clock();
    for (uint64_t time = kernel_clock(); time < delivery->progress_at + FINISH_PATIENCE;
         time = kernel_clock()) {
        uint64_t deadline = delivery->progress_at + FINISH_PATIENCE;
        bool is_hopeless = delivery->failures && delivery->latest.verdict == ANSWER_BAD_SETUP;
        if (is_hopeless || delivery->next_try > deadline ||
            !delivery_step(delivery, -1, deadline - time))
            break;
    }
    drops_tell(&delivery->drops, UINT64_MAX);
}
