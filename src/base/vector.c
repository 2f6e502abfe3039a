#include "base/vector.h"

#include <string.h>

void *vector_enlarge(void *items, size_t item_size, size_t wanted, size_t *capacity)
{
    *capacity = max_u64(max_u64(wanted, 8), *capacity + *capacity / 2);
    return reallocate(items, *capacity, item_size);
}

void vector_set_count(void *items, size_t item_size, size_t wanted, size_t *count)
{
    if (wanted > *count)
        memset((char *)items + *count * item_size, 0, (wanted - *count) * item_size);
    *count = wanted;
}

size_t count_up_to(const void *items, size_t count, size_t item_size, size_t key_offset,
                   uint64_t key)
{
    size_t low = 0;
    size_t high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint64_t value;
        memcpy(&value, (const char *)items + middle * item_size + key_offset, sizeof value);
        if (value <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int compare_keys(const void *a, const void *b, void *offset)
{
    return compare_u64(*(const uint64_t *)((const char *)a + (size_t)offset),
                       *(const uint64_t *)((const char *)b + (size_t)offset));
}

void sort_by_key(void *items, size_t count, size_t item_size, size_t key_offset)
{
    if (count)
        qsort_r(items, count, item_size, compare_keys, (void *)key_offset);
}
