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

struct address_space {
    VECTOR(struct region) regions; /* sorted, and without overlap */
};

void address_space_free(struct address_space *space);
void address_space_copy(struct address_space *copy, const struct address_space *original);

/* Replaces whatever the region overlaps, as mmap() does. */
void address_space_map(struct address_space *space, const struct region *region);
void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end);
/* NULL if nothing is there. */
const struct region *address_space_find(const struct address_space *space, uint64_t address);
