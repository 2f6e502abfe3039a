/* The executable regions of one process. A zeroed one is empty. */
#pragma once

#include "base/vector.h"

/* What is mapped. It belongs to whoever fills the address space. */
struct image;

struct region {
    uint64_t start, end;
    uint64_t bias; /* an address in the process, less the same address in the image */
    struct image *image;
};

/* The regions are kept in blocks of a bounded size, so that a new one moves only its neighbours. */
struct region_block {
    uint64_t end;                  /* of its last region */
    VECTOR(struct region) regions; /* never empty */
};

struct address_space {
    VECTOR(struct region_block) blocks; /* all regions are sorted, and without overlap */
    size_t count;                       /* of regions */
};

void address_space_free(struct address_space *space);
void address_space_copy(struct address_space *copy, const struct address_space *original);

/* Replaces whatever the region overlaps, as mmap() does. */
void address_space_map(struct address_space *space, const struct region *region);
void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end);

/* These give NULL if there is no such region. It holds until the space changes. */
const struct region *address_space_find(const struct address_space *space, uint64_t address);
/* The lowest that has any address from `first` to `last`, both included. */
const struct region *address_space_find_within(const struct address_space *space, uint64_t first,
                                               uint64_t last);

/* Gives the start and the size of the hole between regions at an address. 0 if it is in none. */
uint64_t address_space_hole(const struct address_space *space, uint64_t address, uint64_t *start);

#define address_space_for_each(each, space)                                                        \
    for (const struct region *each = address_space_find_within(space, 0, UINT64_MAX); each;        \
         (each) = address_space_find_within(space, (each)->end, UINT64_MAX))
