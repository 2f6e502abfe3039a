#include "symbols/elf/go_functions.h"

#include "symbols/elf/sections.h"

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)

enum {
    /* The words of the table's header, after its first eight bytes. */
    HEADER_FUNCTION_COUNT = 0,
    HEADER_NAMES = 3,
    HEADER_UNITS = 4,
    HEADER_FILES = 5,
    HEADER_VALUES = 6,
    HEADER_FUNCTIONS = 7,
    /*
     * The words of the runtime's description of its module, which begins with the table's address.
     */
    MODULE_NAMES = 1,
    MODULE_TEXT = 22,

    INDEX_ROW_SIZE = 8,
    FUNCTION_NAME = 4,
    FUNCTION_DEPTHS = 16,
    FUNCTION_FILES = 20,
    FUNCTION_LINES = 24,
    FUNCTION_TABLE_COUNT = 28,
    FUNCTION_UNIT = 32,
    /* From the end of its fixed part, which the offsets of its tables and of its data follow. */
    FUNCTION_FLAGS_BACK = 3,
    FUNCTION_DATA_COUNT_BACK = 1,
    TABLE_OF_INLINING = 2,
    DATA_OF_INLINING = 3,
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_STACK_POINTER = 2,
    DEPTH_CHANGES_MAX = 4096,
    LINE_CHANGES_MAX = 1 << 18,
    INLINED_AT_ENTRY_MAX = 32,
};

/* What differs between the versions of the table. A first line at offset 0 is none. */
struct layout {
    uint8_t module_data; /* the word with the address of the functions' data */
    uint8_t function_size, function_first_line;
    uint8_t call_size, call_name, call_site, call_first_line; /* of a call that is inlined */
};

static const struct layout layout_1_18 = {38, 40, 0, 20, 12, 16, 0};
static const struct layout layout_1_20 = {40, 44, 36, 16, 4, 8, 12};

struct go_functions {
    struct binary *binary;
    Elf *elf;
    struct cursor table; /* its origin is its address */
    const struct layout *layout;
    uint8_t instruction_unit, word_size;
    uint64_t count, names, units, files, values, functions;
    uint64_t text, data;
};

static bool read_header(struct go_functions *functions, struct cursor table)
{
    uint32_t magic = cursor_u32(&table);
    uint16_t padding = cursor_u16(&table);
    functions->instruction_unit = cursor_u8(&table);
    size_t word = functions->word_size = cursor_u8(&table);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || padding || (word != 4 && word != 8))
        return false;
    functions->table = table;
    functions->layout = magic == MAGIC_1_18 ? &layout_1_18 : &layout_1_20;
    functions->count =
        cursor_number_at(&table, table.position + HEADER_FUNCTION_COUNT * word, word);
    functions->names = cursor_number_at(&table, table.position + HEADER_NAMES * word, word);
    functions->units = cursor_number_at(&table, table.position + HEADER_UNITS * word, word);
    functions->files = cursor_number_at(&table, table.position + HEADER_FILES * word, word);
    functions->values = cursor_number_at(&table, table.position + HEADER_VALUES * word, word);
    functions->functions = cursor_number_at(&table, table.position + HEADER_FUNCTIONS * word, word);
    return functions->count && functions->count < table.size / INDEX_ROW_SIZE;
}

/*
 * By the module's description, as only that has the address of the code, and an external linker
 * may leave the table without a section of its own.
 */
static bool find_table_in(struct go_functions *functions, const char *section)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section_named(functions->elf, section), &header))
        return false;
    struct cursor data =
        binary_bytes_at(functions->binary, functions->elf, header.sh_addr, UINT64_MAX);
    size_t word = gelf_getclass(functions->elf) == ELFCLASS32 ? 4 : 8;
    for (uint64_t at = 0; at < min_u64(data.size, header.sh_size); at += word) {
        uint64_t table = cursor_number_at(&data, at, word);
        uint64_t names = cursor_number_at(&data, at + MODULE_NAMES * word, word) - table;
        /* The names follow the header. */
        if (names - 1 < 32 * word &&
            read_header(functions,
                        binary_bytes_at(functions->binary, functions->elf, table, UINT64_MAX)) &&
            functions->names == names) {
            functions->text = cursor_number_at(&data, at + MODULE_TEXT * word, word);
            functions->data =
                cursor_number_at(&data, at + functions->layout->module_data * word, word);
            return true;
        }
    }
    return false;
}

struct go_functions *go_functions_new(struct binary *binary)
{
    struct go_functions *functions = allocate(1, sizeof *functions);
    functions->binary = binary_retain(binary);
    functions->elf = elf_open(binary->descriptor);
    if (functions->elf &&
        (find_table_in(functions, ".go.module") || find_table_in(functions, ".noptrdata")))
        return functions;
    go_functions_free(functions);
    return NULL;
}

void go_functions_free(struct go_functions *functions)
{
    if (!functions)
        return;
    elf_end(functions->elf);
    binary_release(functions->binary);
    free(functions);
}

static uint64_t start_of_row(const struct go_functions *functions, uint64_t row)
{
    return functions->text +
           cursor_number_at(&functions->table, functions->functions + row * INDEX_ROW_SIZE, 4);
}

/* A function's record in the table. */
struct record {
    const struct go_functions *functions;
    uint64_t offset, start, end;
};

static uint32_t field(const struct record *record, uint64_t offset, size_t size)
{
    return (uint32_t)cursor_number_at(&record->functions->table, record->offset + offset, size);
}

/*
 * The value at an address in the table that a field leads to, or -1. It has pairs of a change in
 * the value, with its sign in the low bit, and the code that it holds for.
 */
static int32_t value_at(const struct record *record, uint64_t table_field, uint64_t address,
                        int changes_max)
{
    const struct go_functions *functions = record->functions;
    uint32_t offset = field(record, table_field, 4);
    struct cursor pairs = cursor_at(&functions->table, functions->values + offset);
    uint32_t value = UINT32_MAX;
    uint64_t end = record->start;
    for (int i = 0; offset && i < changes_max; i++) {
        uint32_t change = (uint32_t)cursor_uleb(&pairs);
        value += -(change & 1) ^ change >> 1;
        end += cursor_uleb(&pairs) * functions->instruction_unit;
        if (pairs.failed || (i && !change))
            break;
        if (address < end)
            return (int32_t)value;
    }
    return -1;
}

static bool find_record(const struct go_functions *functions, uint64_t address,
                        struct record *record)
{
    /* One more row holds the end of the last function. */
    uint64_t low = 0;
    uint64_t high = functions->count;
    if (address < start_of_row(functions, low) || address >= start_of_row(functions, high))
        return false;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        *(start_of_row(functions, middle) <= address ? &low : &high) = middle;
    }
    uint64_t offset =
        cursor_number_at(&functions->table, functions->functions + low * INDEX_ROW_SIZE + 4, 4);
    *record = (struct record){functions, functions->functions + offset,
                              start_of_row(functions, low), start_of_row(functions, high)};
    return true;
}

static const char *string_at(const struct go_functions *functions, uint64_t offset)
{
    struct cursor rest = cursor_at(&functions->table, offset);
    return cursor_string(&rest);
}

bool go_functions_find(const struct go_functions *functions, uint64_t address,
                       struct go_function *function)
{
    struct record record;
    if (!find_record(functions, address, &record))
        return false;
    uint32_t flags = field(&record, functions->layout->function_size - FUNCTION_FLAGS_BACK, 1);
    int32_t depth = value_at(&record, FUNCTION_DEPTHS, address, DEPTH_CHANGES_MAX);
    *function = (struct go_function){
        .start = record.start,
        .end = record.end,
        .name = string_at(functions, functions->names + field(&record, FUNCTION_NAME, 4)),
        .is_outermost = flags & FLAG_TOP_FRAME,
        .switches_stacks = flags & FLAG_WRITES_STACK_POINTER,
        .has_depth = depth >= 0,
        .depth = (uint32_t)depth};
    return *function->name;
}

static bool read_place(const struct record *record, uint64_t address, struct go_frame *frame)
{
    const struct go_functions *functions = record->functions;
    int32_t file = value_at(record, FUNCTION_FILES, address, LINE_CHANGES_MAX);
    int32_t line = value_at(record, FUNCTION_LINES, address, LINE_CHANGES_MAX);
    uint64_t row = (uint64_t)field(record, FUNCTION_UNIT, 4) + (uint32_t)file;
    frame->file =
        string_at(functions, functions->files + cursor_number_at(&functions->table,
                                                                 functions->units + 4 * row, 4));
    frame->line = (uint32_t)line;
    return file >= 0 && line > 0 && *frame->file;
}

static int32_t inlined_call_at(const struct record *record, uint64_t address)
{
    if (field(record, FUNCTION_TABLE_COUNT, 4) <= TABLE_OF_INLINING)
        return -1;
    return value_at(record, record->functions->layout->function_size + 4U * TABLE_OF_INLINING,
                    address, LINE_CHANGES_MAX);
}

static struct cursor inlined_calls(const struct record *record)
{
    const struct go_functions *functions = record->functions;
    uint64_t size = functions->layout->function_size;
    uint64_t row = (uint64_t)field(record, FUNCTION_TABLE_COUNT, 4) + DATA_OF_INLINING;
    uint32_t offset = field(record, size + 4 * row, 4);
    if (field(record, size - FUNCTION_DATA_COUNT_BACK, 1) <= DATA_OF_INLINING ||
        offset == UINT32_MAX)
        return (struct cursor){.failed = true};
    return binary_bytes_at(functions->binary, functions->elf, functions->data + offset, UINT64_MAX);
}

/* Moves the address to the call. A later Go may keep the data elsewhere, so it has to make sense.
 */
static bool read_inlined_call(const struct record *record, int32_t row, uint64_t *address,
                              struct go_frame *frame)
{
    const struct go_functions *functions = record->functions;
    const struct layout *layout = functions->layout;
    struct cursor calls = inlined_calls(record);
    cursor_bytes(&calls, (uint64_t)row * layout->call_size);
    struct cursor call = cursor_slice(&calls, layout->call_size);
    uint64_t name = functions->names + cursor_number_at(&call, layout->call_name, 4);
    frame->name = string_at(functions, name);
    frame->first_line =
        layout->call_first_line ? (uint32_t)cursor_number_at(&call, layout->call_first_line, 4) : 0;
    *address = record->start + cursor_number_at(&call, layout->call_site, 4);
    return !call.failed && name < functions->units && *address < record->end &&
           (name == functions->names || !*string_at(functions, name - 1)) &&
           inlined_call_at(record, *address) < row;
}

size_t go_functions_locate(const struct go_functions *functions, uint64_t address,
                           struct go_frame *frames, size_t room)
{
    struct record record;
    if (!find_record(functions, address, &record))
        return 0;
    for (size_t count = 0; count < room && read_place(&record, address, &frames[count]); count++) {
        int32_t row = inlined_call_at(&record, address);
        if (row < 0)
            return count + 1;
        if (!read_inlined_call(&record, row, &address, &frames[count]))
            break;
    }
    return 0;
}

struct go_frame go_functions_define(const struct go_functions *functions, uint64_t address)
{
    struct record record;
    struct go_frame frames[INLINED_AT_ENTRY_MAX];
    size_t count = find_record(functions, address, &record)
                       ? go_functions_locate(functions, record.start, frames, COUNT_OF(frames))
                       : 0;
    if (!count)
        return (struct go_frame){.file = ""};
    uint8_t first_line = functions->layout->function_first_line;
    return (struct go_frame){.file = frames[count - 1].file,
                             .first_line = first_line ? field(&record, first_line, 4) : 0};
}
