/* The names of the methods that an assembly defines, from its metadata (ECMA-335, partition II). */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum {
    METADATA_TABLE_COUNT = 64,
    METADATA_COLUMNS_MAX = 9,
};

/* It borrows the bytes. */
struct dotnet_metadata {
    struct cursor strings, blobs, tables;
    uint8_t wide_heaps;
    uint32_t rows[METADATA_TABLE_COUNT];
    uint64_t starts[METADATA_TABLE_COUNT];
    uint8_t row_sizes[METADATA_TABLE_COUNT];
    uint8_t offsets[METADATA_TABLE_COUNT]
                   [METADATA_COLUMNS_MAX + 1]; /* of each column, and the end */
};

bool dotnet_metadata_open(struct dotnet_metadata *metadata, struct cursor bytes);
uint32_t dotnet_metadata_method_count(const struct dotnet_metadata *metadata);
/* Adds "Namespace.Outer+Type::Method(int32)". Methods are counted from 1. */
void dotnet_metadata_add_name(const struct dotnet_metadata *metadata, uint32_t method,
                              struct buffer *name);
