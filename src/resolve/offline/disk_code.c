#include "resolve/offline/disk_code.h"

#include "disassembly/binary_code.h"
#include "resolve/offline/file_finder.h"

struct disk_file {
    struct binary_code *code; /* NULL if it was not found */
    VECTOR(struct code_draft *) functions;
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
    vector_for_each (draft, &file->functions)
        if (frame->address - (*draft)->code.start < (*draft)->code.size)
            return &(*draft)->code;
    CLEANUP(code_draft_free) struct code_draft draft = {0};
    if (!file->code || !binary_code_read(file->code, frame->address, DECODED_SIZE_MAX, &draft))
        return NULL;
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
        binary_code_free(file->code);
    }
    vector_free(&disk->files);
    string_pool_free(&disk->build_ids);
}
