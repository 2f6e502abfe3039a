/* The metadata of an assembly (ECMA-335, partition II) or of its portable PDB. It is untrusted. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum {
    METADATA_TABLE_COUNT = 64,
    METADATA_COLUMNS_MAX = 9,
};

enum metadata_table {
    TABLE_TYPE_REFERENCES = 0x01, /* its name and namespace stand where a type's do */
    TABLE_TYPES = 0x02,
    TABLE_METHODS = 0x06,
    TABLE_MEMBER_REFERENCES = 0x0a,
    TABLE_SIGNATURES = 0x11,
    TABLE_NESTING = 0x29,
    TABLE_INSTANTIATIONS = 0x2b,
    TABLE_DOCUMENTS = 0x30,
    TABLE_METHOD_LINES = 0x31,
    TABLE_STATE_MACHINES = 0x36,
};

/* It borrows the bytes. A zeroed one has no rows. */
struct dotnet_metadata {
    struct cursor strings, blobs, tables, pdb;
    uint8_t wide_heaps;
    uint32_t rows[METADATA_TABLE_COUNT];
    uint32_t foreign_rows[METADATA_TABLE_COUNT]; /* for a PDB, those of its assembly */
    uint64_t starts[METADATA_TABLE_COUNT];
    uint8_t row_sizes[METADATA_TABLE_COUNT];
    uint8_t offsets[METADATA_TABLE_COUNT]
                   [METADATA_COLUMNS_MAX + 1]; /* of each column, and the end */
};

bool dotnet_metadata_open(struct dotnet_metadata *metadata, struct cursor bytes);

/* Rows are counted from 1. One that is not there has zeros. */
uint32_t dotnet_metadata_cell(const struct dotnet_metadata *metadata, unsigned table, uint32_t row,
                              unsigned column);
/* In a table that is sorted by this column: a row with this value, or 0. */
uint32_t dotnet_metadata_find(const struct dotnet_metadata *metadata, unsigned table,
                              unsigned column, uint32_t value);
struct cursor dotnet_metadata_blob(const struct dotnet_metadata *metadata, uint32_t offset);
/* The form of numbers in a blob. */
uint32_t dotnet_take_compressed(struct cursor *cursor);

uint32_t dotnet_metadata_method_count(const struct dotnet_metadata *metadata);
/* Where a method's IL is in the image. */
uint32_t dotnet_metadata_body_address(const struct dotnet_metadata *metadata, uint32_t method);
/* Adds "Namespace.Outer+Type::Method(int32)". Methods are counted from 1. */
void dotnet_metadata_add_name(const struct dotnet_metadata *metadata, uint32_t method,
                              struct buffer *name);

struct dotnet_callee {
    const char *name; /* without its type's */
    struct cursor signature;
};

/* From the operand of a call in IL. */
struct dotnet_callee dotnet_metadata_callee(const struct dotnet_metadata *metadata, uint32_t token);
