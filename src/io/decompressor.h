/* gzip and zstd behind one interface. Several members or frames in a row are one stream. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"

/* The sizes so far of compressed data and of what it holds. */
struct expansion {
    uint64_t compressed, plain;
};

/* Fails once a small file has turned out to hold enough to fill a disk, or to take hours. */
bool expansion_add(struct expansion *sums, uint64_t compressed, uint64_t plain,
                   struct error *error);

struct decompressor;

/* NULL if the bytes do not start a compressed stream. */
struct decompressor *decompressor_for(struct cursor head);
void decompressor_free(struct decompressor *decompressor);

/* Takes some of `compressed` and appends a bounded amount, perhaps nothing, to `plain`. */
bool decompressor_step(struct decompressor *decompressor, struct cursor *compressed,
                       struct buffer *plain, struct error *error);
/* Whether the stream may properly end here. */
bool decompressor_at_boundary(const struct decompressor *decompressor);
