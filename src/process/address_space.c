#include "process/address_space.h"

#include <stdbool.h>
#include <string.h>

enum {
    BLOCK_REGIONS_MAX = 512
};

void address_space_free(struct address_space *space)
{
    vector_for_each (block, &space->blocks)
        vector_free(&block->regions);
    vector_free(&space->blocks);
    space->count = 0;
}

static struct region_block block_of(const struct region *regions, size_t count)
{
    return (struct region_block){regions[count - 1].end,
                                 {copy_bytes(regions, count * sizeof *regions), count, count}};
}

void address_space_copy(struct address_space *copy, const struct address_space *original)
{
    address_space_free(copy);
    vector_for_each (block, &original->blocks)
        vector_push(&copy->blocks, block_of(block->regions.items, block->regions.count));
    copy->count = original->count;
}

/* Brings a block within its bounds after a change: it is split, or dropped if it is empty. */
static void settle_block(struct address_space *space, size_t position)
{
    struct region_block *block = &space->blocks.items[position];
    if (!block->regions.count) {
        vector_free(&block->regions);
        vector_splice(&space->blocks, position, 1, NULL, 0);
        return;
    }
    if (block->regions.count > BLOCK_REGIONS_MAX) {
        size_t kept = block->regions.count / 2;
        struct region_block upper =
            block_of(block->regions.items + kept, block->regions.count - kept);
        block->regions.count = kept;
        vector_splice(&space->blocks, position + 1, 0, &upper, 1);
        block = &space->blocks.items[position];
    }
    block->end = vector_last(&block->regions)->end;
}

static void replace_in_block(struct address_space *space, size_t position,
                             const struct region *region, bool by_nothing)
{
    struct region_block *block = &space->blocks.items[position];
    const struct region *items = block->regions.items;
    size_t first = vector_count_up_to(&block->regions, end, region->start);
    size_t last = vector_count_up_to(&block->regions, start, region->end - 1);
    struct region pieces[3];
    size_t count = 0;
    if (first < last && items[first].start < region->start) {
        pieces[count] = items[first];
        pieces[count++].end = region->start;
    }
    if (!by_nothing)
        pieces[count++] = *region;
    if (first < last && items[last - 1].end > region->end) {
        pieces[count] = items[last - 1];
        pieces[count++].start = region->end;
    }
    vector_splice(&block->regions, first, last - first, pieces, count);
    space->count = space->count + count - (last - first);
    settle_block(space, position);
}

static void replace(struct address_space *space, struct region region, bool by_nothing)
{
    if (region.start >= region.end)
        return;
    if (!space->blocks.count)
        vector_resize(&space->blocks, 1);
    size_t last_block = space->blocks.count - 1;
    size_t first = min_u64(vector_count_up_to(&space->blocks, end, region.start), last_block);
    size_t last = min_u64(vector_count_up_to(&space->blocks, end, region.end - 1), last_block);
    for (; last > first; last--)
        replace_in_block(space, last, &region, true);
    replace_in_block(space, first, &region, by_nothing);
}

void address_space_map(struct address_space *space, const struct region *region)
{
    replace(space, *region, false);
}

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end)
{
    replace(space, (struct region){.start = start, .end = end}, true);
}

const struct region *address_space_find_within(const struct address_space *space, uint64_t first,
                                               uint64_t last)
{
    size_t position = vector_count_up_to(&space->blocks, end, first);
    if (position == space->blocks.count)
        return NULL;
    const struct region_block *block = &space->blocks.items[position];
    const struct region *region =
        &block->regions.items[vector_count_up_to(&block->regions, end, first)];
    return region->start <= last ? region : NULL;
}

const struct region *address_space_find(const struct address_space *space, uint64_t address)
{
    return address_space_find_within(space, address, address);
}

uint64_t address_space_hole(const struct address_space *space, uint64_t address, uint64_t *start)
{
    size_t position = vector_count_up_to(&space->blocks, end, address);
    *start = position ? space->blocks.items[position - 1].end : 0;
    if (position == space->blocks.count)
        return UINT64_MAX - *start;
    const struct region_block *block = &space->blocks.items[position];
    const struct region *next =
        &block->regions.items[vector_count_up_to(&block->regions, end, address)];
    if (next > block->regions.items)
        *start = next[-1].end;
    return next->start > address ? next->start - *start : 0;
}
