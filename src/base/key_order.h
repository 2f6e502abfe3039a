/* The first half of vector_sort_by(), for a caller who moves the items itself. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct ordered_key {
    uint64_t key;
    size_t position; /* of its item */
};

/* Equal keys keep their order. The caller frees the result. */
struct ordered_key *order_by_key(const void *items, size_t count, size_t item_size,
                                 size_t key_offset);
