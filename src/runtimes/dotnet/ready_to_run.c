#include "runtimes/dotnet/ready_to_run.h"

#include "base/system.h"
#include "runtimes/dotnet/metadata.h"

enum {
    /* Offsets and values in a PE file. */
    HEADER_POINTER = 0x3c,
    PE_SIGNATURE = 0x4550,
    HEADER_MACHINE = 4,
    HEADER_SECTION_COUNT = 6,
    HEADER_OPTIONAL_SIZE = 20,
    HEADER_OPTIONAL = 24,
    OPTIONAL_MAGIC_64 = 0x20b,
    OPTIONAL_RUNTIME_DIRECTORY_32 = 208,
    OPTIONAL_RUNTIME_DIRECTORY_64 = 224,
    SECTION_SIZE = 40,
    SECTION_ADDRESS = 12,
    SECTIONS_MAX = 96,
    MACHINE_LINUX_X86_64 = 0x8664 ^ 0x7b79,

    RUNTIME_METADATA = 8,
    RUNTIME_NATIVE_HEADER = 64,
    NATIVE_SIGNATURE = 0x525452,
    NATIVE_PART_COUNT = 12,
    PART_FUNCTIONS = 102,
    PART_ENTRY_POINTS = 103,

    ARRAY_BLOCK = 16,
    METHODS_MAX = 1 << 20,
};

struct assembly {
    struct cursor file, sections;
    struct cursor functions, entry_points;
    bool functions_have_ends;
    struct dotnet_metadata metadata;
};

static uint32_t number_at(const struct cursor *bytes, uint64_t position, size_t size)
{
    return (uint32_t)cursor_number_at(bytes, position, size);
}

/* From an address in the image to the end of its section. The origin is the offset in the file. */
static struct cursor bytes_at(const struct assembly *assembly, uint32_t address)
{
    for (size_t row = 0; row < assembly->sections.size; row += SECTION_SIZE) {
        struct cursor section = cursor_at(&assembly->sections, row + SECTION_ADDRESS);
        uint32_t offset = address - cursor_u32(&section);
        uint32_t size = cursor_u32(&section);
        struct cursor rest = cursor_at(&assembly->file, (uint64_t)cursor_u32(&section) + offset);
        if (offset < size)
            return cursor_slice(&rest, size - offset);
    }
    return (struct cursor){.failed = true};
}

static bool open_assembly(struct assembly *assembly)
{
    const struct cursor *file = &assembly->file;
    uint64_t header = number_at(file, HEADER_POINTER, 4);
    uint64_t optional = header + HEADER_OPTIONAL;
    struct cursor rest =
        cursor_at(file, optional + number_at(file, header + HEADER_OPTIONAL_SIZE, 2));
    assembly->sections = cursor_slice(
        &rest,
        min_u64(number_at(file, header + HEADER_SECTION_COUNT, 2), SECTIONS_MAX) * SECTION_SIZE);
    assembly->functions_have_ends =
        number_at(file, header + HEADER_MACHINE, 2) == MACHINE_LINUX_X86_64;
    uint64_t directory = number_at(file, optional, 2) == OPTIONAL_MAGIC_64
                             ? OPTIONAL_RUNTIME_DIRECTORY_64
                             : OPTIONAL_RUNTIME_DIRECTORY_32;
    struct cursor runtime = bytes_at(assembly, number_at(file, optional + directory, 4));
    struct cursor native = bytes_at(assembly, number_at(&runtime, RUNTIME_NATIVE_HEADER, 4));
    if (number_at(file, header, 4) != PE_SIGNATURE || number_at(&native, 0, 4) != NATIVE_SIGNATURE)
        return false;
    native = cursor_at(&native, NATIVE_PART_COUNT);
    for (uint64_t count = min_u64(cursor_u32(&native), SECTIONS_MAX); count; count--) {
        uint32_t kind = cursor_u32(&native);
        struct cursor part = bytes_at(assembly, cursor_u32(&native));
        uint32_t size = cursor_u32(&native);
        if (kind == PART_FUNCTIONS)
            assembly->functions = cursor_slice(&part, size);
        else if (kind == PART_ENTRY_POINTS)
            assembly->entry_points = part;
    }
    return dotnet_metadata_open(&assembly->metadata,
                                bytes_at(assembly, number_at(&runtime, RUNTIME_METADATA, 4)));
}

/* The number of low bits that are set tells how many more bytes it has. */
static uint32_t take_packed(struct cursor *cursor)
{
    unsigned size = (unsigned)__builtin_ctz(~number_at(cursor, cursor->position, 1) | 0x10) + 1;
    return (uint32_t)(cursor_unsigned(cursor, size) >> (size == 5 ? 8 : size));
}

/* The array is sparse: each block of it is a binary tree, whose leaves may come early. */
static bool find_item(struct cursor array, uint32_t index, struct cursor *item)
{
    uint32_t header = take_packed(&array);
    size_t width = header & 2 ? 4 : 1 + (header & 1);
    if (index >= header >> 2)
        return false;
    uint64_t block =
        number_at(&array, array.position + (uint64_t)index / ARRAY_BLOCK * width, width);
    *item = cursor_at(&array, array.position + block);
    for (uint32_t bit = ARRAY_BLOCK / 2; bit; bit /= 2) {
        uint64_t node = item->position;
        uint32_t value = take_packed(item);
        if (index & bit && value & 2)
            *item = cursor_at(item, node + (value >> 2));
        else if (index & bit || !(value & 1))
            return value == index % ARRAY_BLOCK << 2;
    }
    return true;
}

static bool find_code(const struct assembly *assembly, uint32_t method, struct jit_entry *entry)
{
    struct cursor item;
    if (!find_item(assembly->entry_points, method - 1, &item))
        return false;
    uint32_t packed = take_packed(&item);
    uint64_t number = packed >> (packed & 1 ? 2 : 1);
    size_t row_size = assembly->functions_have_ends ? 12 : 8;
    uint64_t row = number * row_size;
    /* Thumb code has the low bit set. */
    uint32_t mask = assembly->functions_have_ends ? UINT32_MAX : UINT32_MAX - 1;
    uint32_t start = number_at(&assembly->functions, row, 4) & mask;
    uint32_t end =
        number_at(&assembly->functions, row + (assembly->functions_have_ends ? 4 : row_size), 4) &
        mask;
    struct cursor code = bytes_at(assembly, start);
    *entry = (struct jit_entry){.start = code.origin, .size = end - start};
    return !item.failed && start < end && entry->size <= code.size;
}

void ready_to_run_list(struct cursor file, const char *path, uint64_t bias, struct jit_list *list)
{
    struct assembly assembly = {.file = file};
    if (!open_assembly(&assembly))
        return;
    CLEANUP(buffer_free) struct buffer name = {0};
    const char *file_name = base_name(path);
    const char *dot = strrchr(file_name, '.');
    buffer_printf(&name, "[%.*s] ", dot ? (int)(dot - file_name) : 0, file_name);
    size_t prefix = name.size;
    uint64_t count = min_u64(dotnet_metadata_method_count(&assembly.metadata), METHODS_MAX);
    for (uint32_t method = 1; method <= count && !list->fault; method++) {
        struct jit_entry entry;
        if (!find_code(&assembly, method, &entry))
            continue;
        name.size = prefix;
        dotnet_metadata_add_name(&assembly.metadata, method, &name);
        buffer_add_string(&name, "()");
        entry.start += bias;
        entry.name = buffer_text(&name);
        jit_list_add(list, entry, name.size);
    }
}
