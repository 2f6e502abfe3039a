#include "base/vector.h"

#include "base/key_order.h"
#include "base/pages.h"

#include <stdbool.h>
#include <string.h>

enum {
    SMALLEST_TEXT = 88 /* most names and lines then take one allocation */
};

void *vector_enlarge(void *items, size_t item_size, size_t wanted, size_t *capacity)
{
    *capacity =
        max_u64(max_u64(wanted, item_size == 1 ? SMALLEST_TEXT : 8), *capacity + *capacity / 2);
    return reallocate(items, *capacity, item_size);
}

void vector_set_count(void *items, size_t item_size, size_t wanted, size_t *count)
{
    if (wanted > *count) {
        char *added = (char *)items + *count * item_size;
        pages_prefault(added, (wanted - *count) * item_size);
        memset(added, 0, (wanted - *count) * item_size);
    }
    *count = wanted;
}

void splice_items(void *items, size_t *count, size_t item_size, size_t position, size_t removed,
                  const void *added, size_t added_count)
{
    char *place = (char *)items + position * item_size;
    memmove(place + added_count * item_size, place + removed * item_size,
            (*count - position - removed) * item_size);
    if (added_count)
        memcpy(place, added, added_count * item_size);
    *count = *count - removed + added_count;
}

enum {
    DIGIT_BITS = 11,
    DIGIT_COUNT = 1 << DIGIT_BITS,
    /* For fewer items, going through the digits costs more than comparing. */
    RADIX_SORT_MIN = 96,
};

static void sort_by_insertion(struct ordered_key *keys, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct ordered_key moved = keys[i];
        size_t place = i;
        for (; place && keys[place - 1].key > moved.key; place--)
            keys[place] = keys[place - 1];
        keys[place] = moved;
    }
}

static void sort_by_digit(const struct ordered_key *keys, struct ordered_key *sorted, size_t count,
                          unsigned shift)
{
    size_t places[DIGIT_COUNT + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(keys[i].key >> shift) % DIGIT_COUNT + 1]++;
    for (size_t digit = 1; digit < DIGIT_COUNT; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++)
        sorted[places[(keys[i].key >> shift) % DIGIT_COUNT]++] = keys[i];
}

/* A radix sort, lowest digit first, over those bits in which the keys differ. */
struct ordered_key *order_by_key(const void *items, size_t count, size_t item_size,
                                 size_t key_offset)
{
    struct ordered_key *keys = reallocate(NULL, count, sizeof *keys);
    pages_prefault(keys, count * sizeof *keys);
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++) {
        keys[i] = (struct ordered_key){key_of_item(items, i, item_size, key_offset), i};
        differing |= keys[i].key ^ keys[0].key;
    }
    AUTO_FREE void *spare = reallocate(NULL, count, sizeof *keys);
    pages_prefault(spare, count * sizeof *keys);
    if (count < RADIX_SORT_MIN)
        sort_by_insertion(keys, count);
    while (count >= RADIX_SORT_MIN && differing) {
        unsigned shift = (unsigned)__builtin_ctzll(differing);
        struct ordered_key *sorted = spare;
        sort_by_digit(keys, sorted, count, shift);
        differing &= ~((uint64_t)(DIGIT_COUNT - 1) << shift);
        spare = keys;
        keys = sorted;
    }
    return keys;
}

void sort_by_key(void *items, size_t count, size_t item_size, size_t key_offset)
{
    size_t in_order = 1;
    while (in_order < count && key_of_item(items, in_order - 1, item_size, key_offset) <=
                                   key_of_item(items, in_order, item_size, key_offset))
        in_order++;
    if (in_order >= count)
        return;
    AUTO_FREE struct ordered_key *keys = order_by_key(items, count, item_size, key_offset);
    AUTO_FREE void *spare = reallocate(NULL, count, item_size);
    pages_prefault(spare, count * item_size);
    for (size_t i = 0; i < count; i++)
        memcpy((char *)spare + i * item_size, (char *)items + keys[i].position * item_size,
               item_size);
    memcpy(items, spare, count * item_size);
}

void sort_by_key_then(void *items, size_t count, size_t item_size, size_t key_offset,
                      int (*compare)(const void *, const void *))
{
    sort_by_key(items, count, item_size, key_offset);
    char *bytes = items;
    for (size_t first = 0, end; first < count; first = end) {
        uint64_t key = key_of_item(items, first, item_size, key_offset);
        bool is_in_order = true;
        for (end = first + 1; end < count && key_of_item(items, end, item_size, key_offset) == key;
             end++)
            is_in_order =
                is_in_order && compare(bytes + (end - 1) * item_size, bytes + end * item_size) <= 0;
        if (!is_in_order)
            qsort(bytes + first * item_size, end - first, item_size, compare);
    }
}
