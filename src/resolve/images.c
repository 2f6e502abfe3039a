#include "resolve/images.h"

#include "base/system.h"

/* Mappings are looked at ahead of their turn, and their turn comes within this time. */
#define VERSION_GRACE (2 * SECOND)
/* The times of files go by the tick, and so can be this much too early. */
#define FILE_TIME_LAG (20 * MILLISECOND)
/* One drain has many mappings of the same few files. */
#define CHECK_LIFETIME (5 * MILLISECOND)

/* What was found for one description of a mapping. A file that is overwritten has several. */
struct known_file {
    struct image *image;
    struct binary *original; /* as in struct mapped_file; NULL if the description has a build id */
    uint64_t sure_since;     /* from when on it has surely had these contents */
    uint64_t seen_at;        /* when it last had these contents, on the real-time clock */
    uint64_t checked_at;     /* likewise, when the kernel last said that of both files; or 0 */
    struct known_file *earlier;
};

static void free_known_files(struct known_file *known)
{
    while (known) {
        AUTO_FREE struct known_file *first = known;
        binary_release(first->original);
        known = first->earlier;
    }
}

static void free_image(struct image *image)
{
    unwind_table_free(image->table);
    if (image->runtime)
        image->runtime->close_image(image->runtime_state);
    binary_release(image->file.binary);
    free(image->interpreter);
    free(image);
}

void images_free(struct images *images)
{
    vector_for_each (image, &images->all)
        free_image(*image);
    vector_free(&images->all);
    map_free(&images->by_module);
    map_for_each (entry, &images->by_description)
        free_known_files(entry->value.pointer);
    map_free(&images->by_description);
    map_free(&images->not_elf);
}

/* Takes the file. */
static struct image *image_of_module(struct images *images, module_id module, enum code_kind kind,
                                     struct mapped_file file)
{
    struct image *image = map_pointer(&images->by_module, module);
    if (image && (!image->file.binary || !binary_changed(image->file.binary))) {
        binary_release(file.binary);
        return image;
    }
    image = allocate(1, sizeof *image);
    *image = (struct image){.module = module, .kind = kind, .file = file};
    image->interpreter = file.binary ? interpreter_in_binary(file.binary) : NULL;
    vector_push(&images->all, image);
    map_insert(&images->by_module, module)->pointer = image;
    return image;
}

/* A loader maps a memfd privately. A compiler of code shares one with a mapping that it writes. */
static bool holds_generated_code(const struct memory_mapping *mapping)
{
    return mapping_is_anonymous(mapping->path) && strcmp(mapping->path, VDSO_PATH) != 0 &&
           !(starts_with(mapping->path, "/memfd:") &&
             (mapping->build_id[0] || (mapping->is_private && mapping->file_offset)));
}

static struct image *image_without_file(struct images *images, const struct memory_mapping *mapping)
{
    if (holds_generated_code(mapping))
        return image_of_module(images,
                               profile_add_module(images->profile, GENERATED_MODULE_NAME, NULL),
                               CODE_JIT, (struct mapped_file){0});
    AUTO_FREE char *path = mapping_plain_path(mapping->path);
    module_id module =
        profile_add_module_variant(images->profile, path, mapping->build_id, VARIANT_UNREADABLE);
    return image_of_module(images, module, CODE_NATIVE, (struct mapped_file){0});
}

/* Takes the file. */
static struct image *image_of_file(struct images *images, struct mapped_file file)
{
    const char *build_id = file.binary->build_id;
    module_id module = profile_add_module_variant(images->profile, file.binary->path, build_id,
                                                  build_id[0] ? 0 : file.fingerprint);
    return image_of_module(images, module, CODE_NATIVE, file);
}

static struct image *find_known(struct known_file *known, uint64_t mapped_at, bool needs_proof)
{
    while (known && known->original && !mapped_file_predates(known->original, mapped_at))
        known = known->earlier;
    if (!known || (needs_proof && known->sure_since > mapped_at))
        return NULL;
    uint64_t now = clock_nanoseconds(CLOCK_REALTIME);
    if (mapped_at <= known->checked_at && now - known->checked_at < CHECK_LIFETIME)
        return known->image;
    const struct binary *binary = known->image->file.binary;
    if (binary_changed(binary))
        return NULL;
    if (known->original && known->original != binary && binary_changed(known->original))
        return mapped_at <= known->seen_at ? known->image : NULL;
    known->seen_at = known->checked_at = now;
    return known->image;
}

/* One with another number is a layer of overlayfs, unless it has only just replaced the file. */
static bool holds_inode(const struct binary *original, const struct memory_mapping *mapping,
                        uint64_t mapped_at)
{
    return original && (original->status.st_ino == mapping->inode ||
                        nanoseconds_of(original->status.st_ctim) + FILE_TIME_LAG <= mapped_at);
}

struct image *images_open(struct images *images, const struct memory_mapping *mapping,
                          uint64_t mapped_at, struct root **root)
{
    /* A 32-bit process has another vDSO than ours. */
    bool is_vdso = strcmp(mapping->path, VDSO_PATH) == 0;
    if (is_vdso ? (mapping->start > UINT32_MAX) != (UINTPTR_MAX > UINT32_MAX)
                : !mapping->inode && !mapping->build_id[0])
        return NULL;
    uint64_t description = mapping_digest(mapping);
    struct known_file *known = map_pointer(&images->by_description, description);
    /* /proc is read later than the event that calls for it, and shows what has come since. */
    mapped_at = max_u64(mapped_at, mapping->listed_at);
    struct image *image = find_known(known, mapped_at, mapping->is_outdated);
    if (image || mapping->is_outdated || map_find(&images->not_elf, description))
        return image;

    struct mapped_file file = is_vdso ? (struct mapped_file){.binary = own_vdso()}
                                      : mapped_file_open(mapping, mapped_at, root);
    if (file.is_not_elf)
        map_insert(&images->not_elf, description);
    if (!file.binary)
        return NULL;
    struct known_file found = {
        .original = TAKE(file.original), .seen_at = mapped_at, .earlier = known};
    found.image = image_of_file(images, file);
    if (mapping->build_id[0] || !holds_inode(found.original, mapping, mapped_at))
        binary_release(TAKE(found.original));
    if (found.original)
        found.sure_since = min_u64(clock_nanoseconds(CLOCK_REALTIME),
                                   nanoseconds_of(found.original->status.st_mtim) + FILE_TIME_LAG);
    /* An inode that we do not hold open may be another file's by the next time. */
    if (found.original || mapping->build_id[0] || is_vdso) {
        map_insert(&images->by_description, description)->pointer =
            copy_bytes(&found, sizeof found);
    }
    return found.image;
}

/* `image` may be NULL. */
static struct region region_of(struct images *images, const struct memory_mapping *mapping,
                               struct image *image)
{
    uint64_t address;
    if (!image ||
        !binary_address_of(image->file.binary, mapping->file_offset, mapping->size, &address)) {
        image = image_without_file(images, mapping);
        address = image->kind == CODE_JIT ? mapping->start : mapping->file_offset;
    }
    return (struct region){mapping->start, mapping->start + mapping->size, mapping->start - address,
                           image};
}

struct region images_map(struct images *images, const struct memory_mapping *mapping,
                         uint64_t mapped_at, struct root **root)
{
    return region_of(images, mapping, images_open(images, mapping, mapped_at, root));
}

struct region images_map_file(struct images *images, const struct memory_mapping *mapping,
                              struct mapped_file file)
{
    return region_of(images, mapping,
                     binary_retain(file.binary) ? image_of_file(images, file) : NULL);
}

bool image_can_be_unloaded(const struct image *image)
{
    const struct binary *binary = image->file.binary;
    return binary && !binary->is_program && !image->interpreter &&
           strcmp(binary->path, VDSO_PATH) != 0 && !starts_with(base_name(binary->path), "ld-");
}

void image_prepare_for_unwinding(struct image *image)
{
    if (image->table || !image->file.binary)
        return;
    image->table = unwind_table_new(image->file.binary);
    if (image->table)
        image->runtime = runtime_in_image(image->file.binary, &image->runtime_state);
    if (image->runtime_state)
        unwind_table_defer_to(image->table, image->runtime->knows_frame, image->runtime_state);
}

static void drop_unused_entries(struct images *images, uint64_t time)
{
    CLEANUP(map_free) struct map modules = images->by_module;
    CLEANUP(map_free) struct map descriptions = images->by_description;
    images->by_module = images->by_description = (struct map){0};
    uint64_t now = clock_nanoseconds(CLOCK_REALTIME);
    map_for_each (entry, &modules)
        if (((const struct image *)entry->value.pointer)->last_in_use >= time)
            *map_insert(&images->by_module, entry->key) = entry->value;
    map_for_each (entry, &descriptions) {
        struct known_file *known = entry->value.pointer;
        struct known_file **end = &known;
        while (*end && (*end)->image->last_in_use >= time &&
               (*end == known || (*end)->seen_at + VERSION_GRACE > now))
            end = &(*end)->earlier;
        free_known_files(TAKE(*end));
        if (known)
            map_insert(&images->by_description, entry->key)->pointer = known;
    }
    map_free(&images->not_elf);
}

void images_close_unused(struct images *images, uint64_t time, struct symbolizer *symbolizer)
{
    drop_unused_entries(images, time);
    size_t kept = 0;
    vector_for_each (image, &images->all) {
        if ((*image)->last_in_use >= time) {
            images->all.items[kept++] = *image;
            continue;
        }
        if ((*image)->file.binary)
            symbolizer_forget(symbolizer, (*image)->file.binary);
        free_image(*image);
    }
    images->all.count = kept;
}

void images_renew(struct images *images, const struct profile *old)
{
    map_free(&images->by_module);
    vector_for_each (image, &images->all) {
        const struct module *module = &old->modules.items[(*image)->module];
        (*image)->module = profile_add_module_variant(images->profile, module->path,
                                                      module->build_id, module->variant);
        map_insert(&images->by_module, (*image)->module)->pointer = *image;
    }
}
