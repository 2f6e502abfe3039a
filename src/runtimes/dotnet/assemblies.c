#include "runtimes/dotnet/assemblies.h"

#include "base/hash.h"
#include "base/system.h"
#include "profile/kept_sources.h"
#include "runtimes/dotnet/bundle.h"
#include "runtimes/dotnet/method_events.h"
#include "runtimes/dotnet/pe_image.h"
#include "runtimes/dotnet/portable_pdb.h"
#include "runtimes/dotnet/ready_to_run.h"
#include "symbols/elf/debug_file.h"

#include <unistd.h>

enum {
    FILE_SIZE_MAX = 256 << 20
};

/* Most assemblies have no PDB, and are large. So only what is asked for is read into `bytes`. */
struct assembly_file {
    int descriptor; /* -1 for one from a bundle, which is read whole */
    struct stat status;
    uint8_t *bytes;
    struct pe_image image;
    struct cursor link; /* to its PDB */
};

struct assembly {
    bool has_pdb;
    struct buffer pdb_bytes;
    struct portable_pdb pdb;
    uint64_t built_at;
    struct map documents; /* their paths, or NULL */

    /* These are zeroed if the file is gone, or is of another build by now. */
    uint8_t *bytes;
    struct pe_image image;
    struct dotnet_metadata metadata;
    precompiled_methods precompiled;
};

void assemblies_free(struct assemblies *assemblies)
{
    vector_for_each (lines, &assemblies->lines)
        method_lines_free(*lines);
    vector_free(&assemblies->lines);
    map_for_each (entry, &assemblies->by_build) {
        struct assembly *assembly = entry->value.pointer;
        buffer_free(&assembly->pdb_bytes);
        portable_pdb_free(&assembly->pdb);
        map_free_with_values(&assembly->documents);
        free(assembly->bytes);
        vector_free(&assembly->precompiled);
    }
    map_free_with_values(&assemblies->by_build);
    map_free(&assemblies->by_mapping);
    binary_release(assemblies->program);
}

static uint64_t modified_at(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 ? nanoseconds_of(status.st_mtim) : 0;
}

static void close_file(struct assembly_file *file)
{
    close_indirect(&file->descriptor);
    free(file->bytes);
}

static bool load(const struct assembly_file *file, struct cursor part)
{
    return part.size &&
           (file->descriptor < 0 || pread(file->descriptor, file->bytes + part.origin, part.size,
                                          (off_t)part.origin) == (ssize_t)part.size);
}

static int open_in(const struct root *root, const char *path)
{
    return root && path[0] == '/' ? root_open(root, path) : -1;
}

/* The runtime gives such an assembly the path that it would have beside the program. */
static struct cursor read_bundled(const struct binary *program, const char *path,
                                  struct assembly_file *file)
{
    size_t folder = (size_t)(base_name(program->path) - program->path);
    CLEANUP(buffer_free) struct buffer contents = {0};
    if (strncmp(path, program->path, folder) != 0 ||
        !bundle_read(program, path + folder, &contents))
        return (struct cursor){0};
    file->status = program->status;
    file->bytes = (uint8_t *)TAKE(contents.bytes);
    return cursor_over(file->bytes, contents.size);
}

/* `link` stays empty unless it is an assembly that names a portable PDB. */
static struct assembly_file open_file(const struct assemblies *assemblies, const char *path)
{
    struct assembly_file file = {.descriptor = open_in(assemblies->root, path)};
    struct cursor whole = {0};
    if (file.descriptor < 0 && assemblies->program) {
        whole = read_bundled(assemblies->program, path, &file);
    } else if (file.descriptor >= 0 && fstat(file.descriptor, &file.status) == 0 &&
               file.status.st_size <= FILE_SIZE_MAX) {
        file.bytes = allocate((size_t)file.status.st_size, 1);
        whole = cursor_over(file.bytes, (size_t)file.status.st_size);
    }
    if (load(&file, cursor_from(&whole, 0, PE_HEADERS_SIZE)) && pe_image_open(&file.image, whole) &&
        load(&file, pe_image_debug_directory(&file.image)) &&
        load(&file, pe_image_pdb_link(&file.image)))
        file.link = pe_image_pdb_link(&file.image);
    return file;
}

static bool open_pdb(struct assembly *assembly, uint64_t built_at, const uint8_t *id)
{
    assembly->built_at = built_at;
    struct buffer *bytes = &assembly->pdb_bytes;
    assembly->has_pdb =
        portable_pdb_open(&assembly->pdb, cursor_over(bytes->bytes, bytes->size), id);
    return assembly->has_pdb;
}

/* Beside the assembly, under its name or that from the build; where it was built; in --symfs. */
static void find_pdb(struct assemblies *assemblies, struct assembly *assembly,
                     const struct method_origin *origin)
{
    const char *name = base_name(origin->assembly_path);
    const char *dot = strrchr(name, '.') ?: name + strlen(name);
    const char *backslash = strrchr(origin->pdb_path, '\\');
    AUTO_FREE char *by_own_name =
        format_string("%.*s.pdb", (int)(dot - origin->assembly_path), origin->assembly_path);
    AUTO_FREE char *by_built_name =
        format_string("%.*s%s", (int)(name - origin->assembly_path), origin->assembly_path,
                      backslash ? backslash + 1 : base_name(origin->pdb_path));
    const struct {
        const struct root *root;
        const char *path;
    } places[] = {
        {assemblies->root, by_own_name},
        {assemblies->root, by_built_name},
        {assemblies->root, origin->pdb_path},
        {debug_file_folder(), by_own_name},
        {debug_file_folder(), strrchr(by_own_name, '/') ?: ""},
    };
    const char *unfit = NULL;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_CLOSE int file = open_in(places[i].root, places[i].path);
        if (file < 0)
            continue;
        assembly->pdb_bytes.size = 0;
        if (read_all(file, FILE_SIZE_MAX, &assembly->pdb_bytes) &&
            open_pdb(assembly, modified_at(file), origin->pdb_id))
            return;
        unfit = unfit ?: places[i].path;
    }
    buffer_free(&assembly->pdb_bytes);
    if (unfit)
        profile_add_note(assemblies->profile,
                         "The methods of %s have no lines, as %s is not the portable PDB of the "
                         "build that ran. Deploy both files from one build.",
                         name, unfit);
}

static struct assembly *assembly_of(struct assemblies *assemblies,
                                    const struct method_origin *origin)
{
    uint64_t key = hash_mix(hash_bytes(origin->assembly_path, strlen(origin->assembly_path)),
                            hash_bytes(origin->pdb_id, PDB_ID_SIZE));
    struct assembly *assembly = map_pointer(&assemblies->by_build, key);
    if (assembly)
        return assembly;
    assembly = map_find_or_add(&assemblies->by_build, key, sizeof *assembly);
    CLEANUP(close_file)
    struct assembly_file file = open_file(assemblies, origin->assembly_path);
    bool is_same_build =
        file.link.size >= PDB_ID_SIZE && memcmp(file.link.bytes, origin->pdb_id, PDB_ID_SIZE) == 0;
    struct cursor embedded = pe_image_embedded_pdb(&file.image);
    if (!(is_same_build && load(&file, embedded) &&
          portable_pdb_unpack(embedded, &assembly->pdb_bytes) &&
          open_pdb(assembly, nanoseconds_of(file.status.st_mtim), origin->pdb_id)))
        find_pdb(assemblies, assembly, origin);
    if (assembly->has_pdb && is_same_build && load(&file, file.image.file) &&
        dotnet_metadata_open(&assembly->metadata, pe_image_metadata(&file.image))) {
        assembly->bytes = TAKE(file.bytes);
        assembly->image = file.image;
        assembly->precompiled = ready_to_run_methods(&assembly->image);
    }
    return assembly;
}

/* The finder of source files compares them with the dates of ELF files only. */
static void check_date(const struct assemblies *assemblies, const struct assembly *assembly,
                       const char *path)
{
    AUTO_CLOSE int source = open_in(assemblies->root, path);
    if (source >= 0 && modified_at(source) > assembly->built_at)
        profile_add_kept_source(assemblies->profile, &(struct kept_source){.path = path}, NULL);
}

static struct source_line line_of(const struct assemblies *assemblies, struct assembly *assembly,
                                  const struct sequence_point *point)
{
    if (!point->line)
        return (struct source_line){0};
    bool is_new = !map_find(&assembly->documents, point->document);
    union map_value *path = map_insert(&assembly->documents, point->document);
    if (is_new)
        path->pointer = portable_pdb_document(&assembly->pdb, point->document);
    if (is_new && path->pointer && assemblies->loaded_by)
        check_date(assemblies, assembly, path->pointer);
    return (struct source_line){path->pointer, path->pointer ? point->line : 0};
}

static struct statements statements_of(const struct assemblies *assemblies,
                                       struct assembly *assembly, uint32_t method)
{
    AUTO_FREE sequence_points points = portable_pdb_points(&assembly->pdb, method);
    struct statements statements = {0};
    vector_for_each (point, &points)
        vector_push(&statements.list, (struct statement){
                                          .start = point->offset,
                                          .place = line_of(assemblies, assembly, point),
                                      });
    return statements;
}

/* A PDB has no line for a method's heading, so its first statement stands in. */
static void set_first_line(struct jit_name *name, const struct statements *statements)
{
    struct source_line first = {0};
    vector_for_each (statement, &statements->list)
        if (!first.line ||
            (statement->place.file == first.file && statement->place.line < first.line))
            first = statement->place;
    name->file.size = 0;
    buffer_add_string(&name->file, first.file ?: "");
    name->line = first.line;
}

static void take_parameters(struct jit_name *name, const struct assembly *assembly,
                            uint32_t starter)
{
    CLEANUP(buffer_free) struct buffer listed = {0};
    buffer_add_string(&listed, "[any] ");
    dotnet_metadata_add_name(&assembly->metadata, starter, &listed);
    CLEANUP(jit_name_free) struct jit_name other;
    jit_name_read(NULL, buffer_text(&listed), &other);
    if (strcmp(buffer_text(&other.name), buffer_text(&name->name)) != 0)
        return;
    name->signature.size = name->variant.size = 0;
    buffer_add_string(&name->signature, buffer_text(&other.signature));
    buffer_add_string(&name->variant, buffer_text(&other.variant));
}

static const struct method_lines *describe(struct assemblies *assemblies, struct assembly *assembly,
                                           uint32_t method, il_map *map, struct jit_name *name)
{
    uint32_t body = portable_pdb_body_of(&assembly->pdb, method);
    uint32_t starter = portable_pdb_starter_of(&assembly->pdb, method);
    struct statements statements = statements_of(assemblies, assembly, body ?: method);
    set_first_line(name, &statements);
    if (starter && assembly->bytes)
        take_parameters(name, assembly, starter);
    if (body)
        statements.list.count = 0;
    uint32_t address = dotnet_metadata_body_address(&assembly->metadata, method);
    statements_examine(&statements, pe_image_at(&assembly->image, address), &assembly->metadata);
    vector_push(&assemblies->lines, method_lines_new(statements, map));
    return *vector_last(&assemblies->lines);
}

/* Nothing tells the instantiations of a generic apart here. */
static const struct precompiled_method *only_code_of(const struct assembly *assembly,
                                                     uint32_t method)
{
    const struct precompiled_method *found = NULL;
    vector_for_each (code, &assembly->precompiled) {
        if (code->method == method && found)
            return NULL;
        found = code->method == method ? code : found;
    }
    return found;
}

const struct method_lines *assemblies_describe(struct assemblies *assemblies, struct cursor details,
                                               struct jit_name *name)
{
    struct method_origin origin;
    AUTO_FREE il_map map = {0};
    if (!method_origin_read(details, &origin, &map))
        return NULL;
    struct assembly *assembly = assembly_of(assemblies, &origin);
    if (!assembly->has_pdb)
        return NULL;
    const struct precompiled_method *code =
        origin.is_precompiled ? only_code_of(assembly, origin.method) : NULL;
    if (code)
        ready_to_run_add_map(&assembly->image, code, &map);
    return describe(assemblies, assembly, origin.method, &map, name);
}

static struct assembly *assembly_at(struct assemblies *assemblies, const char *path)
{
    CLEANUP(close_file) struct assembly_file file = open_file(assemblies, path);
    struct method_origin origin = {.assembly_path = path,
                                   .pdb_id = cursor_bytes(&file.link, PDB_ID_SIZE)};
    cursor_u32(&file.link); /* its age */
    origin.pdb_path = cursor_string(&file.link);
    if (!origin.pdb_id || file.link.failed ||
        nanoseconds_of(file.status.st_ctim) > assemblies->loaded_by)
        return NULL;
    return assembly_of(assemblies, &origin);
}

const struct method_lines *assemblies_describe_mapped(struct assemblies *assemblies,
                                                      const char *path, uint64_t bias,
                                                      uint64_t start, struct jit_name *name)
{
    uint64_t key = hash_mix(hash_bytes(path, strlen(path)), bias);
    if (!map_find(&assemblies->by_mapping, key))
        map_insert(&assemblies->by_mapping, key)->pointer = assembly_at(assemblies, path);
    struct assembly *assembly = map_pointer(&assemblies->by_mapping, key);
    const struct precompiled_method *code =
        assembly ? vector_find_range(&assembly->precompiled, start - bias) : NULL;
    if (!code || code->start != start - bias)
        return NULL;
    AUTO_FREE il_map map = {0};
    ready_to_run_add_map(&assembly->image, code, &map);
    return describe(assemblies, assembly, code->method, &map, name);
}
