#include "runtimes/dotnet/portable_pdb.h"

#include "runtimes/dotnet/bundle.h"
#include "runtimes/dotnet/pe_image.h"

#include <limits.h>

enum {
    DOCUMENT_NAME = 0,
    LINES_DOCUMENT = 0,
    LINES_POINTS = 1,
    MACHINE_BODY = 0,
    MACHINE_STARTER = 1,

    NUMBER_LIMIT = 0x20000000, /* of lines and offsets */
    POINTS_MAX = 1 << 20,
};

bool portable_pdb_open(struct portable_pdb *pdb, struct cursor bytes, const uint8_t *id)
{
    *pdb = (struct portable_pdb){0};
    struct dotnet_metadata metadata;
    if (!dotnet_metadata_open(&metadata, bytes) || metadata.pdb.size < PDB_ID_SIZE ||
        memcmp(metadata.pdb.bytes, id, PDB_ID_SIZE) != 0)
        return false;
    pdb->metadata = metadata;
    for (uint32_t row = metadata.rows[TABLE_STATE_MACHINES]; row; row--)
        map_insert(&pdb->bodies,
                   dotnet_metadata_cell(&metadata, TABLE_STATE_MACHINES, row, MACHINE_STARTER))
            ->number = dotnet_metadata_cell(&metadata, TABLE_STATE_MACHINES, row, MACHINE_BODY);
    return true;
}

void portable_pdb_free(struct portable_pdb *pdb)
{
    map_free(&pdb->bodies);
}

bool portable_pdb_unpack(struct cursor embedded, struct buffer *bytes)
{
    uint32_t size = cursor_u32(&embedded);
    return dotnet_inflate(embedded, size, bytes);
}

/* The sign has been rotated into the lowest bit, within 7, 14 or 29 bits. */
static int64_t take_signed(struct cursor *blob)
{
    size_t start = blob->position;
    uint32_t number = dotnet_take_compressed(blob);
    size_t size = blob->position - start;
    unsigned bits = size == 1 ? 6 : size == 2 ? 13 : 28;
    return (int64_t)(number >> 1) - ((int64_t)(number & 1) << bits);
}

/* `line` is that of the last point that had one, or -1. False for a point without a line. */
static bool take_line(struct cursor *blob, int64_t *line)
{
    uint32_t further_lines = dotnet_take_compressed(blob);
    uint32_t columns = dotnet_take_compressed(blob);
    if (!further_lines && !columns)
        return false;
    *line = *line < 0 ? dotnet_take_compressed(blob) : *line + take_signed(blob);
    dotnet_take_compressed(blob); /* its column */
    blob->failed |= *line < 0 || *line >= NUMBER_LIMIT;
    return true;
}

sequence_points portable_pdb_points(const struct portable_pdb *pdb, uint32_t method)
{
    const struct dotnet_metadata *metadata = &pdb->metadata;
    struct cursor blob = dotnet_metadata_blob(
        metadata, dotnet_metadata_cell(metadata, TABLE_METHOD_LINES, method, LINES_POINTS));
    dotnet_take_compressed(&blob); /* the signature of its variables */
    struct sequence_point point = {
        .document = dotnet_metadata_cell(metadata, TABLE_METHOD_LINES, method, LINES_DOCUMENT)
                        ?: dotnet_take_compressed(&blob)};
    sequence_points points = {0};
    for (int64_t line = -1; cursor_remaining(&blob);) {
        uint32_t step = dotnet_take_compressed(&blob);
        if (!step && points.count) {
            point.document = dotnet_take_compressed(&blob);
            continue;
        }
        point.offset += step;
        point.line = take_line(&blob, &line) ? (uint32_t)line : 0;
        blob.failed |= point.offset >= NUMBER_LIMIT || points.count == POINTS_MAX;
        vector_push(&points, point);
    }
    if (blob.failed)
        vector_free(&points);
    return points;
}

char *portable_pdb_document(const struct portable_pdb *pdb, uint32_t document)
{
    const struct dotnet_metadata *metadata = &pdb->metadata;
    struct cursor blob = dotnet_metadata_blob(
        metadata, dotnet_metadata_cell(metadata, TABLE_DOCUMENTS, document, DOCUMENT_NAME));
    uint8_t separator = cursor_u8(&blob);
    CLEANUP(buffer_free) struct buffer path = {0};
    if (blob.size > PATH_MAX)
        return NULL;
    while (cursor_remaining(&blob)) {
        struct cursor part = dotnet_metadata_blob(metadata, dotnet_take_compressed(&blob));
        if (part.failed || path.size + part.size >= PATH_MAX)
            return NULL;
        buffer_add(&path, part.bytes, part.size);
        if (separator && cursor_remaining(&blob))
            buffer_add_byte(&path, separator == '\\' ? '/' : separator);
    }
    return blob.failed || !*buffer_text(&path) ? NULL : copy_string(path.bytes);
}

uint32_t portable_pdb_body_of(const struct portable_pdb *pdb, uint32_t method)
{
    const union map_value *body = map_find(&pdb->bodies, method);
    return body ? (uint32_t)body->number : 0;
}

uint32_t portable_pdb_starter_of(const struct portable_pdb *pdb, uint32_t body)
{
    uint32_t row = dotnet_metadata_find(&pdb->metadata, TABLE_STATE_MACHINES, MACHINE_BODY, body);
    return dotnet_metadata_cell(&pdb->metadata, TABLE_STATE_MACHINES, row, MACHINE_STARTER);
}
