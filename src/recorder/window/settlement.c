#include "recorder/window/settlement.h"

#include "profile/gap.h"

#include <math.h>

/* An excess of less than this part is left as it is, as in the accounting. */
#define NEGLIGIBLE 0.0025

struct settlement_entry {
    struct cpu_time missing;           /* from the window; negative for an excess */
    const struct open_balance *at_end; /* NULL if its process has gone */
    double unsampled;                  /* what was booked in the window */
    double cancelled;                  /* the part of that which was spent before */
};

static uint64_t key_of(int32_t pid, bool is_of_children)
{
    return key_of_pair((uint32_t)pid, is_of_children);
}

static struct settlement_entry *entry_of(struct settlement *settlement, uint64_t key)
{
    return map_find_or_add(&settlement->entries, key, sizeof(struct settlement_entry));
}

struct settlement settlement_new(const struct open_balances *at_start,
                                 const struct open_balances *at_end)
{
    struct settlement settlement = {at_end, .scale = 1};
    vector_for_each (balance, &at_end->all)
        *entry_of(&settlement, key_of(balance->pid, balance->is_of_children)) =
            (struct settlement_entry){balance->due, .at_end = balance};
    vector_for_each (balance, &at_start->all) {
        struct settlement_entry *entry =
            entry_of(&settlement, key_of(balance->pid, balance->is_of_children));
        /* A command's last figures are exact, and bring what /proc had rounded off long before. */
        if (entry->at_end && balance->is_of_children &&
            entry->at_end->reaped_at == balance->reaped_at)
            entry->missing = cpu_time_minus(
                entry->missing, cpu_time_minus(entry->at_end->charged, balance->charged));
        /* What a process has open when it ends goes to its parent. */
        if (!entry->at_end)
            entry = entry_of(&settlement, key_of(balance->parent_pid, true));
        entry->missing = cpu_time_minus(entry->missing, balance->due);
    }
    return settlement;
}

void settlement_free(struct settlement *settlement)
{
    map_free_with_values(&settlement->entries);
}

static bool is_cpu_time(const struct settlement *settlement, const struct event *event)
{
    return event->kind == EVENT_SAMPLE && event->sample.type == settlement->at_end->type &&
           event->sample.state == STATE_RUNNING;
}

/* NULL for a real sample. */
static struct settlement_entry *entry_of_unsampled(const struct settlement *settlement,
                                                   const struct profile *profile,
                                                   const struct event *event)
{
    enum gap reason = stack_unsampled_reason(profile, event->sample.stack);
    uint64_t key =
        key_of(process_of_thread(profile, event->thread)->pid, reason == GAP_UNSAMPLED_CHILDREN);
    return reason ? map_pointer(&settlement->entries, key) : NULL;
}

void settlement_count(struct settlement *settlement, const struct profile *profile,
                      const struct event *event)
{
    if (!is_cpu_time(settlement, event))
        return;
    settlement->total += (double)event->sample.weight;
    struct settlement_entry *entry = entry_of_unsampled(settlement, profile, event);
    if (entry)
        entry->unsampled += (double)event->sample.weight;
}

/*
 * An excess first comes off its own process's unsampled time. The rest is chance, which evens out
 * between processes, so only the difference is booked or taken off all samples alike.
 */
void settlement_close(struct settlement *settlement)
{
    double net = 0;
    double behind = 0;
    map_for_each (slot, &settlement->entries) {
        struct settlement_entry *entry = slot->value.pointer;
        double missing = (double)entry->missing.total;
        double cancelled = fmin(fmax(-missing, 0), entry->unsampled);
        entry->cancelled = cancelled > 0 ? cancelled / entry->unsampled : 0;
        settlement->total -= cancelled;
        net += missing + cancelled;
        behind += entry->at_end ? fmax(missing, 0) : 0;
    }
    if (net > 0 && behind > 0)
        settlement->share = fmin(net / behind, 1);
    else if (-net > NEGLIGIBLE * settlement->total && settlement->total > 0)
        settlement->scale = fmax(1 + net / settlement->total, 0);
}

bool settlement_correct(const struct settlement *settlement, const struct profile *profile,
                        struct event *event)
{
    if (!is_cpu_time(settlement, event))
        return true;
    const struct settlement_entry *entry = entry_of_unsampled(settlement, profile, event);
    double scale = settlement->scale * (entry ? 1 - entry->cancelled : 1);
    event->sample.weight = (uint64_t)((double)event->sample.weight * scale);
    return event->sample.weight;
}

bool settlement_book(const struct settlement *settlement, uint64_t time, struct sink *sink,
                     struct error *error)
{
    vector_for_each (balance, &settlement->at_end->all) {
        const struct settlement_entry *entry =
            map_pointer(&settlement->entries, key_of(balance->pid, balance->is_of_children));
        double total = fmax((double)entry->missing.total * settlement->share, 0);
        double system = fmin(fmax((double)entry->missing.system, 0), total);
        const struct sample parts[] = {
            {settlement->at_end->type, balance->user_stack, .weight = (uint64_t)(total - system)},
            {settlement->at_end->type, balance->system_stack, .weight = (uint64_t)system}};
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            struct event event = {EVENT_SAMPLE, balance->thread, CPU_UNKNOWN, .time = time,
                                  .sample = parts[i]};
            if (parts[i].weight && !sink->accept(sink, &event, error))
                return false;
        }
    }
    return true;
}
