#include "symbols/elf/go_functions.h"

#include "symbols/elf/sections.h"

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)

enum {
    /* The words of the table's header, after its first eight bytes. */
    HEADER_FUNCTION_COUNT = 0,
    HEADER_NAMES = 3,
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
    FUNCTION_FLAGS_1_18 = 37,
    FUNCTION_FLAGS_1_20 = 41,
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_STACK_POINTER = 2,
    DEPTH_CHANGES_MAX = 4096,
};

struct go_functions {
    struct binary *binary;
    Elf *elf;
    struct cursor table; /* its origin is its address */
    uint8_t instruction_unit, word_size, flags_offset;
    uint64_t count, names, values, functions;
    uint64_t text;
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
    functions->flags_offset = magic == MAGIC_1_18 ? FUNCTION_FLAGS_1_18 : FUNCTION_FLAGS_1_20;
    functions->count =
        cursor_number_at(&table, table.position + HEADER_FUNCTION_COUNT * word, word);
    functions->names = cursor_number_at(&table, table.position + HEADER_NAMES * word, word);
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

/* Pairs of a change in the value, with its sign in the low bit, and the code that it holds for. */
static bool read_depth(const struct go_functions *functions, uint64_t offset, uint64_t address,
                       struct go_function *function)
{
    struct cursor pairs = cursor_at(&functions->table, functions->values + offset);
    uint32_t depth = UINT32_MAX;
    uint64_t end = function->start;
    for (int i = 0; offset && i < DEPTH_CHANGES_MAX; i++) {
        uint32_t change = (uint32_t)cursor_uleb(&pairs);
        depth += -(change & 1) ^ change >> 1;
        end += cursor_uleb(&pairs) * functions->instruction_unit;
        if (pairs.failed || (i && !change))
            return false;
        function->depth = depth;
        if (address < end)
            return depth <= INT32_MAX;
    }
    return false;
}

bool go_functions_find(const struct go_functions *functions, uint64_t address,
                       struct go_function *function)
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
    const struct cursor *table = &functions->table;
    uint64_t record = functions->functions +
                      cursor_number_at(table, functions->functions + low * INDEX_ROW_SIZE + 4, 4);
    struct cursor name =
        cursor_at(table, functions->names + cursor_number_at(table, record + FUNCTION_NAME, 4));
    uint64_t flags = cursor_number_at(table, record + functions->flags_offset, 1);
    *function = (struct go_function){.start = start_of_row(functions, low),
                                     .end = start_of_row(functions, high),
                                     .name = cursor_string(&name),
                                     .is_outermost = flags & FLAG_TOP_FRAME,
                                     .switches_stacks = flags & FLAG_WRITES_STACK_POINTER};
    function->has_depth = read_depth(
        functions, cursor_number_at(table, record + FUNCTION_DEPTHS, 4), address, function);
    return *function->name;
}
