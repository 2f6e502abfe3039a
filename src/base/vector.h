/* A growable array of any type. A zeroed one is empty. Growth moves the items. */
#pragma once

#include "base/memory.h"

#include <stdlib.h>

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

typedef VECTOR(const char *) text_list;

#define vector_item_size(vector) sizeof(__typeof__(*(vector)->items))

#define vector_free(vector)                                                                        \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

#define vector_reserve(vector, wanted)                                                             \
    ((vector)->items =                                                                             \
         vector_grown((vector)->items, vector_item_size(vector), (wanted), &(vector)->capacity))

/* The item must not be read out of the same vector. */
#define vector_push(vector, ...)                                                                   \
    (vector_reserve(vector, (vector)->count + 1), (vector)->items[(vector)->count] = __VA_ARGS__,  \
     (void)(vector)->count++)

/* Sets the count; items that are added are zeroed. */
#define vector_resize(vector, wanted)                                                              \
    (vector_reserve(vector, wanted),                                                               \
     vector_set_count((vector)->items, vector_item_size(vector), (wanted), &(vector)->count))

/* Puts `added_count` items, which lie outside the vector, in place of `removed` others. */
#define vector_splice(vector, position, removed, added, added_count)                               \
    (vector_reserve(vector, (vector)->count - (removed) + (added_count)),                          \
     splice_items((vector)->items, &(vector)->count, vector_item_size(vector), (position),         \
                  (removed), (added), (added_count)))

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

#define vector_sort(vector, compare)                                                               \
    ((vector)->count ? qsort((vector)->items, (vector)->count, vector_item_size(vector), compare)  \
                     : (void)0)

/* Sorts by the uint64_t `member`, in linear time. Items with equal ones keep their order. */
#define vector_sort_by(vector, member)                                                             \
    sort_by_key((vector)->items, (vector)->count, vector_item_size(vector),                        \
                offsetof(__typeof__(*(vector)->items), member))

/* The same, but items with equal ones are ordered by a function as for qsort(). */
#define vector_sort_by_then(vector, member, compare)                                               \
    sort_by_key_then((vector)->items, (vector)->count, vector_item_size(vector),                   \
                     offsetof(__typeof__(*(vector)->items), member), compare)

/* `item` points to each item in turn. The vector must not grow meanwhile. */
#define vector_for_each(item, vector)                                                              \
    for (__typeof__(*(vector)->items) *item = (vector)->items;                                     \
         item && item < (vector)->items + (vector)->count; item++)

/*
 * In a vector sorted by the uint64_t `member`: the number of items whose member is at most `key`.
 * So the item that may hold an address is the one before that position.
 */
#define vector_count_up_to(vector, member, key)                                                    \
    count_up_to((vector)->items, (vector)->count, vector_item_size(vector),                        \
                offsetof(__typeof__(*(vector)->items), member), (key))

/* In a vector of sorted ranges from `start` up to `end`: the one that holds `key`, or NULL. */
#define vector_find_range(vector, key)                                                             \
    ({                                                                                             \
        size_t after_ = vector_count_up_to(vector, start, key);                                    \
        after_ && (key) < (vector)->items[after_ - 1].end ? &(vector)->items[after_ - 1] : NULL;   \
    })

void sort_by_key(void *items, size_t count, size_t item_size, size_t key_offset);
void sort_by_key_then(void *items, size_t count, size_t item_size, size_t key_offset,
                      int (*compare)(const void *, const void *));
void *vector_enlarge(void *items, size_t item_size, size_t wanted, size_t *capacity)
    __attribute__((returns_nonnull));
void vector_set_count(void *items, size_t item_size, size_t wanted, size_t *count);
void splice_items(void *items, size_t *count, size_t item_size, size_t position, size_t removed,
                  const void *added, size_t added_count);

static inline uint64_t key_of_item(const void *items, size_t position, size_t item_size,
                                   size_t key_offset)
{
    uint64_t key;
    __builtin_memcpy(&key, (const char *)items + position * item_size + key_offset, sizeof key);
    return key;
}

/* The loop has no branch on the keys, which a processor would guess wrong half of the time. */
static inline size_t count_up_to(const void *items, size_t count, size_t item_size,
                                 size_t key_offset, uint64_t key)
{
    size_t low = 0;
    for (; count > 1; count -= count / 2)
        low += key_of_item(items, low + count / 2, item_size, key_offset) <= key ? count / 2 : 0;
    return low + (count && key_of_item(items, low, item_size, key_offset) <= key);
}

static inline void *vector_grown(void *items, size_t item_size, size_t wanted, size_t *capacity)
{
    return items && wanted <= *capacity ? items
                                        : vector_enlarge(items, item_size, wanted, capacity);
}
