/*
 * A portable PDB, and after the divider its assembly. Without the first, the second may embed it.
 * The whole is also taken for the list of a single-file program's contents.
 */
#include "fuzz.h"

#include "runtimes/dotnet/bundle.h"
#include "runtimes/dotnet/portable_pdb.h"
#include "runtimes/dotnet/ready_to_run.h"

enum {
    METHODS_READ_MAX = 64,
    MADE_UP_MAPPINGS = 16,
};

static void read_method(const struct portable_pdb *pdb, const struct pe_image *image,
                        const struct dotnet_metadata *metadata, uint32_t method, il_map *map)
{
    AUTO_FREE sequence_points points =
        portable_pdb_points(pdb, portable_pdb_body_of(pdb, method) ?: method);
    portable_pdb_starter_of(pdb, method);
    free(points.count ? portable_pdb_document(pdb, vector_last(&points)->document) : NULL);
    struct statements statements = {0};
    vector_for_each (point, &points)
        vector_push(&statements.list,
                    (struct statement){.start = point->offset, .place = {"", point->line}});
    statements_examine(
        &statements, pe_image_at(image, dotnet_metadata_body_address(metadata, method)), metadata);
    struct method_lines *lines = method_lines_new(statements, map);
    vector_for_each (mapping, map) {
        method_lines_find(lines, mapping->start);
        method_lines_find_call(lines, mapping->start, "Demo.Lines.Step.B");
    }
    method_lines_free(lines);
}

void fuzz_portable_pdb(struct cursor bytes)
{
    CLEANUP(buffer_free) struct buffer bundled = {0};
    bundle_extract(bytes, 0, "A.dll", &bundled);
    struct cursor pdb_bytes = next_part(&bytes);
    struct pe_image image;
    pe_image_open(&image, cursor_slice(&bytes, cursor_remaining(&bytes)));
    pe_image_pdb_link(&image);
    CLEANUP(buffer_free) struct buffer unpacked = {0};
    if (!pdb_bytes.size && portable_pdb_unpack(pe_image_embedded_pdb(&image), &unpacked))
        pdb_bytes = cursor_over(unpacked.bytes, unpacked.size);
    struct dotnet_metadata metadata;
    uint8_t id[PDB_ID_SIZE] = {0};
    if (dotnet_metadata_open(&metadata, pdb_bytes) && metadata.pdb.size >= sizeof id)
        memcpy(id, metadata.pdb.bytes, sizeof id);
    CLEANUP(portable_pdb_free) struct portable_pdb pdb;
    portable_pdb_open(&pdb, pdb_bytes, id);
    dotnet_metadata_open(&metadata, pe_image_metadata(&image));
    AUTO_FREE precompiled_methods precompiled = ready_to_run_methods(&image);
    for (uint32_t method = 1; method <= METHODS_READ_MAX; method++) {
        AUTO_FREE il_map map = {0};
        if (method <= precompiled.count)
            ready_to_run_add_map(&image, &precompiled.items[method - 1], &map);
        for (size_t i = map.count; i < MADE_UP_MAPPINGS; i++)
            vector_push(&map, (struct il_mapping){id[i] / 2, (int8_t)id[sizeof id - 1 - i]});
        read_method(&pdb, &image, &metadata, method, &map);
    }
}
