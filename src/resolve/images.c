#include "resolve/images.h"

#include "base/hash.h"

#define VDSO "[vdso]"

void images_init(struct images *images, struct profile *profile)
{
    *images = (struct images){.profile = profile};
}

static void free_image(struct image *image)
{
    unwind_table_free(image->table);
    if (image->runtime)
        image->runtime->close_image(image->runtime_state);
    binary_release(image->file.binary);
    free(image->python);
    free(image);
}

void images_free(struct images *images)
{
    vector_for_each (image, &images->all)
        free_image(*image);
    vector_free(&images->all);
    map_free(&images->by_module);
    map_free(&images->by_description);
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
    image->python = file.binary ? python_interpreter_of(file.binary) : NULL;
    vector_push(&images->all, image);
    map_insert(&images->by_module, module)->pointer = image;
    return image;
}

static struct image *image_without_file(struct images *images, const struct memory_mapping *mapping)
{
    if (mapping_is_anonymous(mapping->path) && strcmp(mapping->path, VDSO) != 0)
        return image_of_module(images,
                               profile_add_module(images->profile, GENERATED_MODULE_NAME, NULL),
                               CODE_JIT, (struct mapped_file){0});
    AUTO_FREE char *path = mapping_plain_path(mapping->path);
    module_id module =
        profile_add_module_variant(images->profile, path, mapping->build_id, VARIANT_UNREADABLE);
    return image_of_module(images, module, CODE_NATIVE, (struct mapped_file){0});
}

static uint64_t description_of(const struct memory_mapping *mapping)
{
    uint64_t hash = hash_mix(hash_bytes(mapping->path, strlen(mapping->path)),
                             hash_bytes(mapping->build_id, strlen(mapping->build_id)));
    return hash_mix(hash_mix(hash, mapping->device), mapping->inode);
}

/* Takes the file. */
static struct image *image_of_file(struct images *images, struct mapped_file file)
{
    const char *build_id = file.binary->build_id;
    module_id module = profile_add_module_variant(images->profile, file.binary->path, build_id,
                                                  build_id[0] ? 0 : file.fingerprint);
    return image_of_module(images, module, CODE_NATIVE, file);
}

static struct image *image_with_file(struct images *images, const struct memory_mapping *mapping,
                                     uint64_t mapped_at, struct root **root)
{
    /* A 32-bit process has another vDSO than ours. */
    bool is_vdso = strcmp(mapping->path, VDSO) == 0;
    if (is_vdso ? (mapping->start > UINT32_MAX) != (UINTPTR_MAX > UINT32_MAX)
                : !mapping->inode && !mapping->build_id[0])
        return NULL;
    struct image *known = map_pointer(&images->by_description, description_of(mapping));
    if (known && (mapping->build_id[0] || !known->file.is_copy) &&
        !binary_changed(known->file.binary))
        return known;

    struct mapped_file file = is_vdso ? (struct mapped_file){.binary = own_vdso()}
                                      : mapped_file_open(mapping, mapped_at, root);
    if (!file.binary)
        return NULL;
    struct image *image = image_of_file(images, file);
    map_insert(&images->by_description, description_of(mapping))->pointer = image;
    return image;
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
    return region_of(images, mapping, image_with_file(images, mapping, mapped_at, root));
}

struct region images_map_file(struct images *images, const struct memory_mapping *mapping,
                              struct mapped_file file)
{
    return region_of(images, mapping,
                     binary_retain(file.binary) ? image_of_file(images, file) : NULL);
}

void image_prepare_for_unwinding(struct image *image)
{
    if (image->table || !image->file.binary)
        return;
    image->table = unwind_table_new(image->file.binary);
    if (image->table)
        image->runtime = runtime_in_image(image->file.binary, &image->runtime_state);
}

static void drop_unused_entries(struct map *map, uint64_t time)
{
    struct map kept = {0};
    map_for_each (entry, map)
        if (((const struct image *)entry->value.pointer)->last_in_use >= time)
            *map_insert(&kept, entry->key) = entry->value;
    map_free(map);
    *map = kept;
}

void images_close_unused(struct images *images, uint64_t time,
                         void (*forget)(void *context, struct binary *binary), void *context)
{
    drop_unused_entries(&images->by_module, time);
    drop_unused_entries(&images->by_description, time);
    size_t kept = 0;
    vector_for_each (image, &images->all) {
        if ((*image)->last_in_use >= time) {
            images->all.items[kept++] = *image;
            continue;
        }
        if ((*image)->file.binary)
            forget(context, (*image)->file.binary);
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
