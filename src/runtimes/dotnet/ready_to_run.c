#include "runtimes/dotnet/ready_to_run.h"

#include "abi/dotnet_signature.h"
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
    PART_INSTANTIATIONS = 109,

    ARRAY_BLOCK = 16,
    ITEM_SIZE_MAX = 1024,
    METHODS_MAX = 1 << 20,
};

/* Flags at the start of an instantiation's signature, and the kinds of types in it. */
enum {
    SIGNATURE_HAS_ARGUMENTS = 0x04,
    SIGNATURE_IS_SLOT = 0x08,
    SIGNATURE_IS_REFERENCE = 0x10,
    SIGNATURE_HAS_CONSTRAINT = 0x20,
    SIGNATURE_HAS_OWNER = 0x40,
    SIGNATURE_HAS_MODULE = 0x80,

    TYPE_IN_MODULE = 0x3f,
    TYPE_DEPTH_MAX = 32,
};

struct assembly {
    struct cursor file, sections;
    struct cursor functions, entry_points, instantiations;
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
        else if (kind == PART_INSTANTIATIONS)
            assembly->instantiations = part;
    }
    return dotnet_metadata_open(&assembly->metadata,
                                bytes_at(assembly, number_at(&runtime, RUNTIME_METADATA, 4)));
}

/* The number of low bits that are set tells how many more bytes it has. */
static uint32_t take_packed(struct cursor *cursor)
{
    size_t size = min_u64((unsigned)__builtin_ctz(~number_at(cursor, cursor->position, 1)), 4) + 1;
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

/* A method's handlers are the rows of the table of functions between its own and the next's. */
struct method_start {
    uint64_t row;
    uint32_t method; /* 0 for one that another assembly defines */
};

typedef VECTOR(struct method_start) start_list;

static void add_start(start_list *starts, struct cursor item, uint32_t method)
{
    uint32_t packed = take_packed(&item);
    if (!item.failed)
        vector_push(starts, (struct method_start){packed >> (packed & 1 ? 2 : 1), method});
}

/* ECMA-335's compressed number. */
static uint32_t take_compressed(struct cursor *cursor)
{
    uint32_t number = cursor_u8(cursor);
    int more = number < 0x80 ? 0 : number < 0xc0 ? 1 : 3;
    for (number &= more ? 0x3f : 0x7f; more; more--)
        number = number << 8 | cursor_u8(cursor);
    return number;
}

static void skip_types(struct cursor *signature, uint32_t count, int depth)
{
    signature->failed |= depth > TYPE_DEPTH_MAX;
    for (; count && !signature->failed; count--) {
        uint8_t kind = cursor_u8(signature);
        if (kind == TYPE_STRUCT || kind == TYPE_CLASS || kind == TYPE_VARIABLE ||
            kind == TYPE_METHOD_VARIABLE || kind == TYPE_IN_MODULE)
            take_compressed(signature);
        if (kind == TYPE_POINTER || kind == TYPE_REFERENCE || kind == TYPE_VECTOR ||
            kind == TYPE_ARRAY || kind == TYPE_INSTANTIATION || kind == TYPE_IN_MODULE)
            skip_types(signature, 1, depth + 1);
        if (kind == TYPE_INSTANTIATION)
            skip_types(signature, take_compressed(signature), depth + 1);
        if (kind == TYPE_FUNCTION) {
            cursor_u8(signature); /* the convention */
            skip_types(signature, take_compressed(signature) + 1, depth + 1);
        }
        /* The rank, then a list of sizes and one of bounds. */
        for (int list = kind == TYPE_ARRAY && take_compressed(signature) ? 2 : 0; list; list--)
            for (uint32_t left = take_compressed(signature); left && !signature->failed; left--)
                take_compressed(signature);
    }
}

static void add_instantiation(start_list *starts, struct cursor item)
{
    struct cursor signature = cursor_slice(&item, min_u64(cursor_remaining(&item), ITEM_SIZE_MAX));
    uint32_t flags = take_compressed(&signature);
    bool is_foreign = flags & (SIGNATURE_HAS_MODULE | SIGNATURE_IS_SLOT | SIGNATURE_IS_REFERENCE);
    if (flags & SIGNATURE_HAS_MODULE)
        take_compressed(&signature);
    if (flags & SIGNATURE_HAS_OWNER) {
        struct cursor owner = signature;
        uint8_t kind = cursor_u8(&owner);
        is_foreign |= (kind == TYPE_INSTANTIATION ? cursor_u8(&owner) : kind) == TYPE_IN_MODULE;
        skip_types(&signature, 1, 0);
    }
    uint32_t method = take_compressed(&signature);
    if (flags & SIGNATURE_HAS_ARGUMENTS)
        skip_types(&signature, take_compressed(&signature), 0);
    if (flags & SIGNATURE_HAS_CONSTRAINT)
        skip_types(&signature, 1, 0);
    add_start(starts, signature, is_foreign ? 0 : method);
}

/*
 * A hash table. Its buckets follow one another, and each entry is a byte of the hash and the
 * distance to its item.
 */
static void add_instantiations(start_list *starts, struct cursor table)
{
    uint8_t header = cursor_u8(&table);
    size_t width = header & 2 ? 4 : 1 + (header & 1);
    uint64_t buckets = UINT64_C(1) << min_u64(header >> 2, 31);
    uint64_t end = 1 + (uint64_t)number_at(&table, 1 + buckets * width, width);
    table = cursor_at(&table, 1 + (uint64_t)number_at(&table, 1, width));
    for (size_t count = 0; table.position < end && !table.failed && count < METHODS_MAX; count++) {
        cursor_u8(&table);
        size_t place = table.position;
        uint32_t distance = take_packed(&table);
        unsigned unused = 32 - (unsigned)min_u64(7 * max_u64(table.position - place, 1), 32);
        int32_t signed_distance = (int32_t)(distance << unused) >> unused;
        add_instantiation(starts, cursor_at(&table, place + (uint64_t)(int64_t)signed_distance));
    }
}

static size_t row_size_of(const struct assembly *assembly)
{
    return assembly->functions_have_ends ? 12 : 8;
}

/* Of the rows from `first` up to, but not including, `after`. */
static bool find_code(const struct assembly *assembly, uint64_t first, uint64_t after,
                      struct jit_entry *entry)
{
    size_t row_size = row_size_of(assembly);
    /* Thumb code has the low bit set. */
    uint32_t mask = assembly->functions_have_ends ? UINT32_MAX : UINT32_MAX - 1;
    uint32_t start = number_at(&assembly->functions, first * row_size, 4) & mask;
    uint64_t end_at = assembly->functions_have_ends ? (after - 1) * row_size + 4 : after * row_size;
    uint32_t end = number_at(&assembly->functions, end_at, 4) & mask;
    struct cursor code = bytes_at(assembly, start);
    *entry = (struct jit_entry){.start = code.origin, .size = end - start};
    return start < end && entry->size <= code.size;
}

static start_list find_starts(const struct assembly *assembly)
{
    start_list starts = {0};
    uint64_t count = min_u64(dotnet_metadata_method_count(&assembly->metadata), METHODS_MAX);
    struct cursor item;
    for (uint32_t method = 1; method <= count; method++)
        if (find_item(assembly->entry_points, method - 1, &item))
            add_start(&starts, item, method);
    add_instantiations(&starts, assembly->instantiations);
    vector_sort_by(&starts, row);
    return starts;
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
    start_list starts = find_starts(&assembly);
    uint64_t rows = assembly.functions.size / row_size_of(&assembly);
    for (size_t i = 0; i < starts.count && !list->fault; i++) {
        uint32_t method = starts.items[i].method;
        uint64_t after = i + 1 < starts.count ? starts.items[i + 1].row : rows;
        struct jit_entry entry;
        if (!method || method > dotnet_metadata_method_count(&assembly.metadata) ||
            !find_code(&assembly, starts.items[i].row, after, &entry))
            continue;
        name.size = prefix;
        dotnet_metadata_add_name(&assembly.metadata, method, &name);
        entry.start += bias;
        entry.name = buffer_text(&name);
        jit_list_add(list, entry, name.size);
    }
    vector_free(&starts);
}
