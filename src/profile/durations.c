#include "profile/durations.h"

#include "base/map.h"

enum {
    SIGNIFICANT_BITS = 7
};

void duration_table_free(struct duration_table *table)
{
    vector_free(&table->buckets);
    hash_index_free(&table->index);
}

/* The shortest time of its bucket. */
static uint64_t rounded_down(uint64_t time)
{
    int dropped = 64 - SIGNIFICANT_BITS - __builtin_clzll(time | 1);
    return dropped > 0 ? time >> dropped << dropped : time;
}

void duration_table_add(struct duration_table *table, thread_id thread, struct durations more)
{
    uint64_t shortest = rounded_down(more.longest);
    uint64_t hash = seeded_mix(shortest, key_of_pair(thread, more.stack));
    hash_index_for_each (probe, &table->index, hash) {
        struct duration_bucket *bucket = &table->buckets.items[probe.row];
        struct durations *known = &bucket->durations;
        if (bucket->thread == thread && known->stack == more.stack && known->type == more.type &&
            rounded_down(known->longest) == shortest) {
            known->count += more.count;
            known->longest = max_u64(known->longest, more.longest);
            return;
        }
    }
    hash_index_add(&table->index, hash, (uint32_t)table->buckets.count);
    vector_push(&table->buckets, (struct duration_bucket){thread, more});
}
