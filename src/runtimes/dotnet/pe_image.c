#include "runtimes/dotnet/pe_image.h"

#include "base/memory.h"

enum {
    HEADER_POINTER = 0x3c,
    PE_SIGNATURE = 0x4550,
    HEADER_MACHINE = 4,
    HEADER_SECTION_COUNT = 6,
    HEADER_OPTIONAL_SIZE = 20,
    HEADER_OPTIONAL = 24,
    OPTIONAL_MAGIC_64 = 0x20b,
    OPTIONAL_DIRECTORIES_32 = 96,
    OPTIONAL_DIRECTORIES_64 = 112,
    SECTION_SIZE = 40,
    SECTION_ADDRESS = 12,
    SECTIONS_MAX = 96,

    DIRECTORY_DEBUG = 6 * 8,
    DIRECTORY_RUNTIME = 14 * 8,
    RUNTIME_METADATA = 8,
    RUNTIME_NATIVE_HEADER = 64,

    DEBUG_ENTRY_SIZE = 28,
    DEBUG_ENTRY_MINOR_VERSION = 10,
    DEBUG_ENTRIES_MAX = 64,
    DEBUG_CODE_VIEW = 2,
    DEBUG_EMBEDDED_PDB = 17,
    VERSION_PORTABLE = 0x504d,
    VERSION_EMBEDDED = 0x0100,
};

static uint32_t number_at(const struct cursor *bytes, uint64_t position, size_t size)
{
    return (uint32_t)cursor_number_at(bytes, position, size);
}

bool pe_image_open(struct pe_image *image, struct cursor file)
{
    uint64_t header = number_at(&file, HEADER_POINTER, 4);
    uint64_t optional = header + HEADER_OPTIONAL;
    struct cursor rest =
        cursor_at(&file, optional + number_at(&file, header + HEADER_OPTIONAL_SIZE, 2));
    uint64_t count = min_u64(number_at(&file, header + HEADER_SECTION_COUNT, 2), SECTIONS_MAX);
    bool is_wide = number_at(&file, optional, 2) == OPTIONAL_MAGIC_64;
    *image = (struct pe_image){
        .file = file,
        .sections = cursor_slice(&rest, count * SECTION_SIZE),
        .machine = (uint16_t)number_at(&file, header + HEADER_MACHINE, 2),
        .directories = optional + (is_wide ? OPTIONAL_DIRECTORIES_64 : OPTIONAL_DIRECTORIES_32)};
    return number_at(&file, header, 4) == PE_SIGNATURE;
}

struct cursor pe_image_at(const struct pe_image *image, uint32_t address)
{
    for (size_t row = 0; row < image->sections.size; row += SECTION_SIZE) {
        struct cursor section = cursor_at(&image->sections, row + SECTION_ADDRESS);
        uint32_t offset = address - cursor_u32(&section);
        uint32_t size = cursor_u32(&section);
        struct cursor rest = cursor_at(&image->file, (uint64_t)cursor_u32(&section) + offset);
        if (offset < size)
            return cursor_slice(&rest, size - offset);
    }
    return (struct cursor){.failed = true};
}

static struct cursor directory(const struct pe_image *image, unsigned which)
{
    return pe_image_at(image, number_at(&image->file, image->directories + which, 4));
}

static struct cursor runtime_part(const struct pe_image *image, unsigned which)
{
    struct cursor runtime = directory(image, DIRECTORY_RUNTIME);
    return pe_image_at(image, number_at(&runtime, which, 4));
}

struct cursor pe_image_metadata(const struct pe_image *image)
{
    return runtime_part(image, RUNTIME_METADATA);
}

struct cursor pe_image_native_header(const struct pe_image *image)
{
    return runtime_part(image, RUNTIME_NATIVE_HEADER);
}

struct cursor pe_image_debug_directory(const struct pe_image *image)
{
    struct cursor rest = directory(image, DIRECTORY_DEBUG);
    uint32_t size = number_at(&image->file, image->directories + DIRECTORY_DEBUG + 4, 4);
    return cursor_slice(&rest, min_u64(size, (uint64_t)DEBUG_ENTRIES_MAX * DEBUG_ENTRY_SIZE));
}

/* What follows the signature of such an entry's data. */
static struct cursor debug_data(const struct pe_image *image, uint32_t kind, uint16_t version)
{
    for (struct cursor entries = pe_image_debug_directory(image); cursor_remaining(&entries);) {
        struct cursor entry = cursor_slice(&entries, DEBUG_ENTRY_SIZE);
        cursor_bytes(&entry, DEBUG_ENTRY_MINOR_VERSION);
        if (cursor_u16(&entry) != version || cursor_u32(&entry) != kind)
            continue;
        uint64_t size = cursor_u32(&entry);
        cursor_u32(&entry); /* its address */
        struct cursor rest = cursor_at(&image->file, cursor_u32(&entry) + UINT64_C(4));
        return cursor_slice(&rest, size - 4);
    }
    return (struct cursor){.failed = true};
}

struct cursor pe_image_pdb_link(const struct pe_image *image)
{
    return debug_data(image, DEBUG_CODE_VIEW, VERSION_PORTABLE);
}

struct cursor pe_image_embedded_pdb(const struct pe_image *image)
{
    return debug_data(image, DEBUG_EMBEDDED_PDB, VERSION_EMBEDDED);
}
