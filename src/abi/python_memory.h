/*
 * The frame walker's copies of the target's memory.
 *
 * A read has a high price however small it is, and the objects of one stack tend to share pages. So
 * the first read of a page takes along what an earlier walk has used of it, if that was dense. This
 * is only a guess at what will be needed: no walk sees a byte that an earlier one has copied.
 *
 * A copy is known by its position, and lasts until the next fetch. Position 0 stands for a failed
 * read, and all its fields are 0.
 */
#pragma once

#include "abi/host.h"
#include "abi/python_walk_state.h"

/* A host can put the larger functions out of line. They take `walk`, `host` and two numbers. */
#ifndef PYTHON_CALL
#define PYTHON_CALL(function, ...) function(__VA_ARGS__)
#endif

enum {
    /* So many bytes more in a read cost as much as a read of their own. */
    PYTHON_READ_WORTH = 384,
    /* After so many uses of a page in one walk, a miss reads all of it. */
    PYTHON_USES_BEFORE_PAGE = 2,
};

/* Before each walk. */
ABI_INLINE void python_forget_copies(struct python_walk *walk)
{
    walk->memory.epoch++;
    walk->memory.filled = 0;
}

ABI_INLINE struct python_page *python_page_of(struct python_walk *walk, uint64_t address)
{
    return &walk->memory.pages[address / PYTHON_PAGE_SIZE % PYTHON_PAGES];
}

ABI_INLINE void python_widen(struct python_extent *extent, uint32_t start, uint32_t end)
{
    if (start < extent->start)
        extent->start = start;
    if (end > extent->end)
        extent->end = end;
}

/* 0 if this walk has no copy of those bytes. */
ABI_INLINE uint32_t python_find_copy(struct python_walk *walk, uint64_t address, uint32_t size)
{
    struct python_page *page = python_page_of(walk, address);
    uint32_t start = address % PYTHON_PAGE_SIZE / PYTHON_WORD * PYTHON_WORD;
    if (page->address != address - start || page->epoch != walk->memory.epoch ||
        start < page->copied.start || start + size > page->copied.end)
        return 0;
    python_widen(&page->used, start, start + size);
    page->uses++;
    return page->position + start - page->copied.start;
}

/* What is to be read with the bytes from `start` to `end`. */
ABI_INLINE struct python_extent python_plan_copy(const struct python_walk *walk,
                                                 struct python_page *page, bool is_same_page,
                                                 uint32_t start, uint32_t end)
{
    struct python_extent extent = {start, end};
    struct python_extent extra = extent;
    if (is_same_page)
        python_widen(&extra, page->used.start, page->used.end);
    if (is_same_page && page->epoch == walk->memory.epoch) {
        page->used = extra;
        if (page->uses++ >= PYTHON_USES_BEFORE_PAGE)
            python_widen(&extent, 0, PYTHON_PAGE_SIZE);
        return extent;
    }
    bool is_dense = extra.end <= extra.start + page->uses * PYTHON_READ_WORTH;
    page->used = extent;
    page->uses = 1;
    return is_dense ? extra : extent;
}

/* Reads just those bytes, and does not remember them. */
ABI_INLINE uint32_t python_copy_alone(struct python_walk *walk, void *host, uint64_t address,
                                      uint32_t size)
{
    struct python_memory *memory = &walk->memory;
    size = (size + PYTHON_WORD - 1) & -PYTHON_WORD;
    if (PYTHON_FIELDS_SIZE + memory->filled + size > PYTHON_COPIES_SIZE)
        python_forget_copies(walk);
    uint32_t position = PYTHON_FIELDS_SIZE + memory->filled;
    if (address % PYTHON_WORD ||
        !host_read(host, memory->bytes + at_most(position, PYTHON_COPIES_SIZE),
                   (uint32_t)at_most(size, 2 * PYTHON_PAGE_SIZE), address))
        return 0;
    memory->filled += size;
    return position;
}

ABI_INLINE uint64_t python_copy(struct python_walk *walk, void *host, uint64_t address,
                                uint32_t size)
{
    uint32_t position = python_find_copy(walk, address, size);
    if (position || address % PYTHON_WORD)
        return position;
    struct python_page *page = python_page_of(walk, address);
    uint32_t start = address % PYTHON_PAGE_SIZE;
    struct python_extent extent =
        python_plan_copy(walk, page, page->address == address - start, start, start + size);
    page->address = address - start;
    page->position =
        python_copy_alone(walk, host, page->address + extent.start, extent.end - extent.start);
    /* An earlier object may have reached into the next page, and that may be gone. */
    if (!page->position && extent.end > PYTHON_PAGE_SIZE) {
        extent = (struct python_extent){start, start + size};
        page->position = python_copy_alone(walk, host, address, size);
    }
    page->epoch = page->position ? walk->memory.epoch : walk->memory.epoch - 1;
    page->copied = extent;
    return page->position ? page->position + start - extent.start : 0;
}

/* The position of a copy of at most a page's worth of bytes, from a word boundary. */
ABI_INLINE uint32_t python_fetch(struct python_walk *walk, void *host, uint64_t address,
                                 uint32_t size)
{
    return (uint32_t)PYTHON_CALL(python_copy, walk, host, address, size);
}

/* The same for what each frame needs, where even a call counts. */
ABI_INLINE uint32_t python_fetch_often(struct python_walk *walk, void *host, uint64_t address,
                                       uint32_t size)
{
    return python_find_copy(walk, address, size) ?: python_fetch(walk, host, address, size);
}

ABI_INLINE uint64_t python_word_at(const struct python_walk *walk, uint32_t copy, uint32_t offset)
{
    typedef uintptr_t __attribute__((may_alias)) word;
    const uint8_t *object = walk->memory.bytes + (copy & (PYTHON_COPIES_SIZE - PYTHON_WORD));
    return *(const word *)(object + (offset & (PYTHON_FIELDS_SIZE - PYTHON_WORD)));
}

/* The bytes from `offset` to the end of its word. */
ABI_INLINE uint64_t python_field(const struct python_walk *walk, uint32_t copy, uint32_t offset)
{
    return python_word_at(walk, copy, offset) >> (offset % PYTHON_WORD * 8);
}

/* 0 if it cannot be read. */
ABI_INLINE uint64_t python_pointer(struct python_walk *walk, void *host, uint64_t address)
{
    return python_word_at(walk, python_fetch(walk, host, address, PYTHON_WORD), 0);
}
