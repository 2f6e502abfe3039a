/*
 * `dotnet_lines points DLL` prints the statements of each method from the embedded PDB, as
 * "METHOD OFFSET LINE FILE", and fails if the IL of one cannot be followed.
 * `dotnet_lines map DLL METHOD` prints "START IL_OFFSET" for the method's precompiled code.
 */
#include "base/system.h"
#include "runtimes/dotnet/portable_pdb.h"
#include "runtimes/dotnet/ready_to_run.h"

#include <stdio.h>

static bool print_method(const struct portable_pdb *pdb, const struct pe_image *image,
                         const struct dotnet_metadata *metadata, uint32_t method)
{
    AUTO_FREE sequence_points points = portable_pdb_points(pdb, method);
    CLEANUP(statements_free) struct statements statements = {0};
    vector_for_each (point, &points) {
        AUTO_FREE char *file = portable_pdb_document(pdb, point->document);
        printf("%u %u %u %s\n", method, point->offset, point->line, file ?: "");
        vector_push(&statements.list, (struct statement){.start = point->offset});
    }
    statements_examine(
        &statements, pe_image_at(image, dotnet_metadata_body_address(metadata, method)), metadata);
    /* Otherwise only a statement after another can be joined. */
    return !points.count || points.items[0].offset || !statements.list.items[0].is_joined;
}

static bool print_points(const struct pe_image *image)
{
    CLEANUP(buffer_free) struct buffer bytes = {0};
    CLEANUP(portable_pdb_free) struct portable_pdb pdb = {0};
    struct dotnet_metadata metadata;
    bool is_read = dotnet_metadata_open(&metadata, pe_image_metadata(image)) &&
                   portable_pdb_unpack(pe_image_embedded_pdb(image), &bytes) &&
                   portable_pdb_open(&pdb, cursor_over(bytes.bytes, bytes.size),
                                     pe_image_pdb_link(image).bytes);
    for (uint32_t method = 1; is_read && method <= dotnet_metadata_method_count(&metadata);
         method++)
        is_read = print_method(&pdb, image, &metadata, method);
    return is_read;
}

static void print_map(const struct pe_image *image, unsigned long wanted)
{
    AUTO_FREE precompiled_methods methods = ready_to_run_methods(image);
    AUTO_FREE il_map map = {0};
    vector_for_each (method, &methods)
        if (method->method == wanted)
            ready_to_run_add_map(image, method, &map);
    vector_for_each (mapping, &map)
        printf("%u %d\n", mapping->start, mapping->il_offset);
}

int main(int count, char **arguments)
{
    CLEANUP(buffer_free) struct buffer file = {0};
    struct pe_image image;
    if (count < 3 || !read_file(arguments[2], &file) ||
        !pe_image_open(&image, cursor_over(file.bytes, file.size)))
        return 2;
    if (count == 3)
        return !print_points(&image);
    print_map(&image, strtoul(arguments[3], NULL, 10));
    return 0;
}
