#include "runtimes/dotnet/ready_to_run.h"

#include "abi/dotnet_signature.h"
#include "base/system.h"
#include "runtimes/dotnet/metadata.h"
#include "symbols/jit/jit_list.h"

enum {
    MACHINE_LINUX_X86_64 = 0x8664 ^ 0x7b79,
    NATIVE_SIGNATURE = 0x525452,
    NATIVE_VERSION = 4,
    NATIVE_PART_COUNT = 12,
    PARTS_MAX = 96,
    PART_FUNCTIONS = 102,
    PART_ENTRY_POINTS = 103,
    PART_IL_MAPS = 105,
    PART_INSTANTIATIONS = 109,

    VERSION_WITH_PACKED_MAPS = 16, /* that of .NET 10 */
    IL_OFFSET_BIAS = 3,
    MAPPING_IS_CALL = 0x10,
    PACKED_MAPPING_IS_CALL = 1,
    MAPPINGS_MAX = 1 << 20,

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
    const struct pe_image *image;
    uint32_t version;
    struct cursor functions, entry_points, instantiations, il_maps;
    bool functions_have_ends;
    struct dotnet_metadata metadata;
};

static uint32_t number_at(const struct cursor *bytes, uint64_t position, size_t size)
{
    return (uint32_t)cursor_number_at(bytes, position, size);
}

static bool open_assembly(struct assembly *assembly, const struct pe_image *image)
{
    struct cursor native = pe_image_native_header(image);
    *assembly = (struct assembly){.image = image,
                                  .version = number_at(&native, NATIVE_VERSION, 2),
                                  .functions_have_ends = image->machine == MACHINE_LINUX_X86_64};
    if (number_at(&native, 0, 4) != NATIVE_SIGNATURE)
        return false;
    native = cursor_at(&native, NATIVE_PART_COUNT);
    for (uint64_t count = min_u64(cursor_u32(&native), PARTS_MAX); count; count--) {
        uint32_t kind = cursor_u32(&native);
        struct cursor part = pe_image_at(image, cursor_u32(&native));
        uint32_t size = cursor_u32(&native);
        if (kind == PART_FUNCTIONS)
            assembly->functions = cursor_slice(&part, size);
        else if (kind == PART_ENTRY_POINTS)
            assembly->entry_points = part;
        else if (kind == PART_INSTANTIATIONS)
            assembly->instantiations = part;
        else if (kind == PART_IL_MAPS)
            assembly->il_maps = part;
    }
    return dotnet_metadata_open(&assembly->metadata, pe_image_metadata(image));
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

static void skip_types(struct cursor *signature, uint32_t count, int depth)
{
    signature->failed |= depth > TYPE_DEPTH_MAX;
    for (; count && !signature->failed; count--) {
        uint8_t kind = cursor_u8(signature);
        if (kind == TYPE_STRUCT || kind == TYPE_CLASS || kind == TYPE_VARIABLE ||
            kind == TYPE_METHOD_VARIABLE || kind == TYPE_IN_MODULE)
            dotnet_take_compressed(signature);
        if (kind == TYPE_POINTER || kind == TYPE_REFERENCE || kind == TYPE_VECTOR ||
            kind == TYPE_ARRAY || kind == TYPE_INSTANTIATION || kind == TYPE_IN_MODULE)
            skip_types(signature, 1, depth + 1);
        if (kind == TYPE_INSTANTIATION)
            skip_types(signature, dotnet_take_compressed(signature), depth + 1);
        if (kind == TYPE_FUNCTION) {
            cursor_u8(signature); /* the convention */
            skip_types(signature, dotnet_take_compressed(signature) + 1, depth + 1);
        }
        /* The rank, then a list of sizes and one of bounds. */
        for (int list = kind == TYPE_ARRAY && dotnet_take_compressed(signature) ? 2 : 0; list;
             list--)
            for (uint32_t left = dotnet_take_compressed(signature); left && !signature->failed;
                 left--)
                dotnet_take_compressed(signature);
    }
}

static void add_instantiation(start_list *starts, struct cursor item)
{
    struct cursor signature = cursor_slice(&item, min_u64(cursor_remaining(&item), ITEM_SIZE_MAX));
    uint32_t flags = dotnet_take_compressed(&signature);
    bool is_foreign = flags & (SIGNATURE_HAS_MODULE | SIGNATURE_IS_SLOT | SIGNATURE_IS_REFERENCE);
    if (flags & SIGNATURE_HAS_MODULE)
        dotnet_take_compressed(&signature);
    if (flags & SIGNATURE_HAS_OWNER) {
        struct cursor owner = signature;
        uint8_t kind = cursor_u8(&owner);
        is_foreign |= (kind == TYPE_INSTANTIATION ? cursor_u8(&owner) : kind) == TYPE_IN_MODULE;
        skip_types(&signature, 1, 0);
    }
    uint32_t method = dotnet_take_compressed(&signature);
    if (flags & SIGNATURE_HAS_ARGUMENTS)
        skip_types(&signature, dotnet_take_compressed(&signature), 0);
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
                      struct precompiled_method *method)
{
    size_t row_size = row_size_of(assembly);
    /* Thumb code has the low bit set. */
    uint32_t mask = assembly->functions_have_ends ? UINT32_MAX : UINT32_MAX - 1;
    uint32_t start = number_at(&assembly->functions, first * row_size, 4) & mask;
    uint64_t end_at = assembly->functions_have_ends ? (after - 1) * row_size + 4 : after * row_size;
    uint32_t end = number_at(&assembly->functions, end_at, 4) & mask;
    struct cursor code = pe_image_at(assembly->image, start);
    method->start = code.origin;
    method->end = code.origin + (end - start);
    return start < end && end - start <= code.size;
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

precompiled_methods ready_to_run_methods(const struct pe_image *image)
{
    precompiled_methods methods = {0};
    struct assembly assembly;
    if (!open_assembly(&assembly, image))
        return methods;
    AUTO_FREE start_list starts = find_starts(&assembly);
    uint64_t rows = assembly.functions.size / row_size_of(&assembly);
    vector_for_each (start, &starts) {
        struct precompiled_method method = {.method = start->method,
                                            .function = (uint32_t)start->row};
        uint64_t after = start == vector_last(&starts) ? rows : start[1].row;
        if (method.method && method.method <= dotnet_metadata_method_count(&assembly.metadata) &&
            find_code(&assembly, start->row, after, &method))
            vector_push(&methods, method);
    }
    return methods;
}

struct listed_file {
    char *prefix; /* of each name */
    uint64_t bias;
    precompiled_methods methods;
    void *metadata_bytes;
    struct dotnet_metadata metadata;
};

static void close_file(void *opened)
{
    struct listed_file *file = opened;
    free(file->prefix);
    vector_free(&file->methods);
    free(file->metadata_bytes);
    free(file);
}

static void *open_file(struct cursor bytes, const char *path, uint64_t bias)
{
    struct pe_image image;
    if (!pe_image_open(&image, bytes))
        return NULL;
    struct listed_file *file = allocate(1, sizeof *file);
    file->methods = ready_to_run_methods(&image);
    if (!file->methods.count) {
        close_file(file);
        return NULL;
    }
    const char *name = base_name(path);
    const char *dot = strrchr(name, '.');
    file->prefix = format_string("[%.*s] ", dot ? (int)(dot - name) : 0, name);
    file->bias = bias;
    struct cursor metadata = pe_image_metadata(&image);
    metadata.bytes = file->metadata_bytes = copy_bytes(metadata.bytes, metadata.size);
    dotnet_metadata_open(&file->metadata, metadata);
    return file;
}

static void list_method(const void *opened, uint64_t address, struct jit_list *list)
{
    const struct listed_file *file = opened;
    uint64_t offset = address - file->bias;
    const struct precompiled_method *method = offset < vector_last(&file->methods)->end
                                                  ? vector_find_range(&file->methods, offset)
                                                  : NULL;
    if (!method || list->fault)
        return;
    CLEANUP(buffer_free) struct buffer name = {0};
    buffer_add_string(&name, file->prefix);
    dotnet_metadata_add_name(&file->metadata, method->method, &name);
    struct jit_entry entry = {.start = method->start + file->bias,
                              .size = method->end - method->start,
                              .name = buffer_text(&name)};
    jit_list_add(list, entry, name.size);
}

const struct precompiled_row ready_to_run_row = {open_file, list_method, close_file};

/* The low bits of each byte come first. */
struct bits {
    struct cursor bytes;
    uint64_t held;
    unsigned held_count;
};

static uint32_t take_bits(struct bits *bits, uint32_t count)
{
    bits->bytes.failed |= count > 32;
    if (bits->bytes.failed)
        return 0;
    for (; bits->held_count < count; bits->held_count += 8)
        bits->held |= (uint64_t)cursor_u8(&bits->bytes) << bits->held_count;
    uint64_t value = bits->held & ((UINT64_C(1) << count) - 1);
    bits->held >>= count;
    bits->held_count -= count;
    return (uint32_t)value;
}

/* Three bits at a time, the highest first. A fourth tells whether there are more. */
static uint32_t take_nibbles(struct bits *bits)
{
    uint32_t number = 0;
    for (uint32_t nibble = 8; nibble & 8;) {
        bits->bytes.failed |= number >> 29 != 0;
        nibble = take_bits(bits, 4);
        number = number << 3 | (nibble & 7);
    }
    return number;
}

static bool take_mappings(struct bits bits, bool is_packed, il_map *map)
{
    uint32_t count = take_nibbles(&bits);
    uint32_t step_bits = is_packed ? take_nibbles(&bits) + 1 : 0;
    uint32_t offset_bits = is_packed ? take_nibbles(&bits) + 1 : 0;
    if (is_packed)
        bits = (struct bits){.bytes = bits.bytes};
    bits.bytes.failed |= count > MAPPINGS_MAX;
    for (uint32_t start = 0; count && !bits.bytes.failed; count--) {
        bool is_call = is_packed && take_bits(&bits, 2) & PACKED_MAPPING_IS_CALL;
        start += is_packed ? take_bits(&bits, step_bits) : take_nibbles(&bits);
        uint32_t offset = is_packed ? take_bits(&bits, offset_bits) : take_nibbles(&bits);
        is_call |= !is_packed && take_nibbles(&bits) & MAPPING_IS_CALL;
        /* Such a mapping is for one instruction only. */
        if (!is_call)
            vector_push(map, (struct il_mapping){start, (int32_t)(offset - IL_OFFSET_BIAS)});
    }
    return !bits.bytes.failed;
}

void ready_to_run_add_map(const struct pe_image *image, const struct precompiled_method *method,
                          il_map *map)
{
    struct assembly assembly;
    struct cursor item;
    if (!open_assembly(&assembly, image) || assembly.version > VERSION_WITH_PACKED_MAPS ||
        !find_item(assembly.il_maps, method->function, &item))
        return;
    /* Methods with equal maps share the first. */
    uint64_t place = item.position;
    uint32_t distance = take_packed(&item);
    struct bits header = {.bytes = distance ? cursor_at(&item, place - distance) : item};
    uint32_t size = take_nibbles(&header);
    take_nibbles(&header); /* that of its variables */
    if (!take_mappings((struct bits){.bytes = cursor_slice(&header.bytes, size)},
                       assembly.version == VERSION_WITH_PACKED_MAPS, map))
        map->count = 0;
}
