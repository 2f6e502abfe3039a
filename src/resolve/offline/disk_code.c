#include "resolve/offline/disk_code.h"

#include "disassembly/binary_code.h"
#include "process/address_space.h"
#include "resolve/offline/file_finder.h"

struct disk_file {
    struct binary_code *code; /* NULL if it was not found */
    VECTOR(struct code_draft *) functions;
    struct address_space places; /* the bias of a region is a position in `functions` */
};

static struct binary_code *open_module(const struct disk_code *disk, const struct module *module)
{
    static const struct provenance unknown;
    struct file_finder *finder = file_finder_new(&unknown, disk->symfs, &(struct error){0});
    /* The address tells which of the kernel's vDSOs to compare the build id with. */
    struct memory_mapping mapping = {
        .start = UINTPTR_MAX, .path = module->path, .build_id = module->build_id};
    struct binary *binary = finder ? file_finder_open(finder, &mapping, NULL) : NULL;
    struct binary_code *code = binary ? binary_code_new(binary) : NULL;
    binary_release(binary);
    file_finder_free(finder);
    return code;
}

/* For the function that is added next. Where functions overlap, the one that was read first stays.
 */
static void add_places(struct disk_file *file, const struct kept_code *code)
{
    uint64_t end = code->start + code->size;
    for (uint64_t start = code->start; start < end;) {
        const struct region *taken = address_space_find_within(&file->places, start, end - 1);
        struct region gap = {start, taken ? taken->start : end, file->functions.count, NULL};
        start = taken ? taken->end : end;
        address_space_map(&file->places, &gap);
    }
}

static const struct kept_code *find(struct code_supplier *supplier, const struct profile *profile,
                                    const struct frame *frame)
{
    struct disk_code *disk = CONTAINER_OF(supplier, struct disk_code, supplier);
    const struct module *module =
        &profile->modules.items[profile->functions.items[frame->locations[0].function].module];
    /* In a variant, a frame's address is only an offset in a file that could not be read. */
    if (frame->kind != CODE_NATIVE || !frame->address || !*module->build_id || module->variant)
        return NULL;
    uint32_t position = string_pool_position(&disk->build_ids, module->build_id);
    if (position == disk->files.count)
        vector_push(&disk->files, (struct disk_file){.code = open_module(disk, module)});
    struct disk_file *file = &disk->files.items[position];
    const struct region *known = address_space_find(&file->places, frame->address);
    if (known)
        return &file->functions.items[known->bias]->code;
    CLEANUP(code_draft_free) struct code_draft draft = {0};
    if (!file->code || !binary_code_read(file->code, frame->address, DECODED_SIZE_MAX, &draft))
        return NULL;
    add_places(file, &draft.code);
    vector_push(&file->functions, copy_bytes(&draft, sizeof draft));
    draft = (struct code_draft){0};
    return &(*vector_last(&file->functions))->code;
}

struct disk_code disk_code_new(const char *symfs)
{
    return (struct disk_code){.supplier = {find}, .symfs = symfs};
}

void disk_code_free(struct disk_code *disk)
{
    vector_for_each (file, &disk->files) {
        vector_for_each (draft, &file->functions) {
            code_draft_free(*draft);
            free(*draft);
        }
        vector_free(&file->functions);
        address_space_free(&file->places);
        binary_code_free(file->code);
    }
    vector_free(&disk->files);
    string_pool_free(&disk->build_ids);
}
