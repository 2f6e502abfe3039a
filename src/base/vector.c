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
