#include "process/address_space.h"

#include <stdbool.h>
#include <string.h>

void address_space_free(struct address_space *space)
{
    vector_free(&space->regions);
}

void address_space_copy(struct address_space *copy, const struct address_space *original)
{
    copy->regions.count = 0;
    vector_for_each (region, &original->regions)
        vector_push(&copy->regions, *region);
}

static void replace(struct address_space *space, const struct region *region, bool by_nothing)
{
    if (region->start >= region->end)
        return;
    size_t first = vector_count_up_to(&space->regions, end, region->start);
    size_t last = vector_count_up_to(&space->regions, start, region->end - 1);

    struct region pieces[3];
    size_t count = 0;
    if (first < last && space->regions.items[first].start < region->start) {
        pieces[count] = space->regions.items[first];
        pieces[count++].end = region->start;
    }
    if (!by_nothing)
        pieces[count++] = *region;
    if (first < last && space->regions.items[last - 1].end > region->end) {
        pieces[count] = space->regions.items[last - 1];
        pieces[count++].start = region->end;
    }

    size_t following = space->regions.count - last;
    vector_reserve(&space->regions, first + count + following);
    struct region *items = space->regions.items;
    memmove(items + first + count, items + last, following * sizeof *items);
    memcpy(items + first, pieces, count * sizeof *items);
    space->regions.count = first + count + following;
}

void address_space_map(struct address_space *space, const struct region *region)
{
    replace(space, region, false);
}

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end)
{
    replace(space, &(struct region){.start = start, .end = end}, true);
}

const struct region *address_space_find(const struct address_space *space, uint64_t address)
{
    return vector_find_range(&space->regions, address);
}
