#include "formats/perf_data/deferred_chains.h"

#include "base/hash.h"
#include "formats/perf_data/layout.h"

void deferred_chains_free(struct deferred_chains *chains)
{
    map_free(&chains->records);
}

static uint64_t key_of(int32_t tid, uint64_t cookie)
{
    return hash_mix(cookie, (uint32_t)tid) | 1;
}

uint64_t deferred_chain_detach(struct perf_sample *sample)
{
    uint64_t rest = sample->chain.size - 2 * (size_t)WORD_SIZE;
    struct cursor tail = cursor_at(&sample->chain, rest);
    if (cursor_u64(&tail) != CONTEXT_USER_DEFERRED)
        return 0;
    sample->chain.size = rest;
    return key_of(sample->moment.tid, cursor_u64(&tail));
}

struct cursor deferred_chain_words(const struct perf_record *record)
{
    struct cursor body = record->body;
    cursor_u64(&body); /* the cookie */
    return cursor_slice(&body, min_u64(cursor_u64(&body), UINT32_MAX) * WORD_SIZE);
}

void deferred_chains_add(struct deferred_chains *chains, struct held_record *held, int32_t tid)
{
    struct cursor body = held->record.body;
    held->chain_key = key_of(tid, cursor_u64(&body));
    map_insert(&chains->records, held->chain_key)->pointer = &held->record;
}

/* Each event that asked for the chain may have written it. */
void deferred_chains_remove(struct deferred_chains *chains, const struct held_record *held)
{
    if (deferred_chains_find(chains, held->chain_key) == &held->record)
        map_remove(&chains->records, held->chain_key);
}

const struct perf_record *deferred_chains_find(const struct deferred_chains *chains, uint64_t key)
{
    return map_pointer(&chains->records, key);
}
