#include "runtimes/dotnet/metadata.h"

#include "abi/dotnet_signature.h"

#include <stdio.h>

#define SIGNATURE UINT32_C(0x424a5342)
#define TABLE(number) (UINT64_C(1) << (number))

enum {
    TYPE_NAME = 1,
    TYPE_NAMESPACE = 2,
    TYPE_FIRST_METHOD = 5,
    METHOD_BODY = 0,
    METHOD_NAME = 3,
    METHOD_SIGNATURE = 4,
    MEMBER_NAME = 1,
    MEMBER_SIGNATURE = 2,
    NESTING_INNER = 0,
    NESTING_OUTER = 1,

    HEAP_FLAG_EXTRA_WORD = 0x40,
    PDB_HEADER_SIZE = 24,
    NESTING_MAX = 8,
    PART_LENGTH_MAX = 512,
    SIGNATURE_SIZE_MAX = 2048,
};

/*
 * The columns of each table, up to the last that we read. A digit is a number of that size; s, g
 * and b lead into the heaps of strings, GUIDs and blobs; other letters are references.
 */
static const char *const columns[TABLE_STATE_MACHINES + 1] = {
    "2sggg", "Rss", "4ssYFM",    "F",   "2sb",  "M",   "422sbP", "P",    "22s", "TY",   "Zsb",
    "2Cb",   "AUb", "Hb",        "2Db", "24T",  "4F",  "b",      "TE",   "E",   "2sY",  "TO",
    "O",     "2sb", "2MS",       "TKK", "s",    "b",   "2WsL",   "4F",   "44",  "4",    "422224bss",
    "4",     "444", "22224bssb", "4B",  "444B", "4sb", "44ssI",  "44sI", "TT",  "22Xs", "Kb",
    "GY",    "",    "",          "",    "bgbg", "Qb",  "MJVN44", "22s",  "sb",  "Jb",   "MM",
};

/* A reference has a tag for the table that it leads to, and is short if all those tables are. */
static const struct {
    uint8_t tag_bits;
    uint64_t tables;
} references['Z' - 'A' + 1] = {
    ['T' - 'A'] = {0, TABLE(0x02)},
    ['F' - 'A'] = {0, TABLE(0x04)},
    ['M' - 'A'] = {0, TABLE(0x06)},
    ['P' - 'A'] = {0, TABLE(0x08)},
    ['E' - 'A'] = {0, TABLE(0x14)},
    ['O' - 'A'] = {0, TABLE(0x17)},
    ['L' - 'A'] = {0, TABLE(0x1a)},
    ['B' - 'A'] = {0, TABLE(0x23)},
    ['G' - 'A'] = {0, TABLE(0x2a)},
    ['Q' - 'A'] = {0, TABLE(0x30)},
    ['V' - 'A'] = {0, TABLE(0x33)},
    ['N' - 'A'] = {0, TABLE(0x34)},
    ['J' - 'A'] = {0, TABLE(0x35)},
    /* ResolutionScope, TypeDefOrRef, MemberRefParent, HasConstant */
    ['R' - 'A'] = {2, TABLE(0x00) | TABLE(0x01) | TABLE(0x1a) | TABLE(0x23)},
    ['Y' - 'A'] = {2, TABLE(0x01) | TABLE(0x02) | TABLE(0x1b)},
    ['Z' - 'A'] = {3, TABLE(0x01) | TABLE(0x02) | TABLE(0x06) | TABLE(0x1a) | TABLE(0x1b)},
    ['C' - 'A'] = {2, TABLE(0x04) | TABLE(0x08) | TABLE(0x17)},
    /* HasCustomAttribute, CustomAttributeType, HasFieldMarshal, HasDeclSecurity */
    ['A' - 'A'] = {5, TABLE(0x00) | TABLE(0x01) | TABLE(0x02) | TABLE(0x04) | TABLE(0x06) |
                          TABLE(0x08) | TABLE(0x09) | TABLE(0x0a) | TABLE(0x0e) | TABLE(0x11) |
                          TABLE(0x14) | TABLE(0x17) | TABLE(0x1a) | TABLE(0x1b) | TABLE(0x20) |
                          TABLE(0x23) | TABLE(0x26) | TABLE(0x27) | TABLE(0x28) | TABLE(0x2a) |
                          TABLE(0x2b) | TABLE(0x2c)},
    ['U' - 'A'] = {3, TABLE(0x06) | TABLE(0x0a)},
    ['H' - 'A'] = {1, TABLE(0x04) | TABLE(0x08)},
    ['D' - 'A'] = {2, TABLE(0x02) | TABLE(0x06) | TABLE(0x20)},
    /* HasSemantics, MethodDefOrRef, MemberForwarded, Implementation, TypeOrMethodDef */
    ['S' - 'A'] = {1, TABLE(0x14) | TABLE(0x17)},
    ['K' - 'A'] = {1, TABLE(0x06) | TABLE(0x0a)},
    ['W' - 'A'] = {1, TABLE(0x04) | TABLE(0x06)},
    ['I' - 'A'] = {2, TABLE(0x23) | TABLE(0x26) | TABLE(0x27)},
    ['X' - 'A'] = {1, TABLE(0x02) | TABLE(0x06)},
};

static unsigned column_size(const struct dotnet_metadata *metadata, char column)
{
    static const char heaps[] = "sgb";
    if (column == '2' || column == '4')
        return (unsigned)(column - '0');
    if (strchr(heaps, column))
        return metadata->wide_heaps >> (strchr(heaps, column) - heaps) & 1 ? 4 : 2;
    for (uint64_t tables = references[column - 'A'].tables; tables; tables &= tables - 1) {
        int table = __builtin_ctzll(tables);
        if ((metadata->rows[table] | metadata->foreign_rows[table]) >>
            (16 - references[column - 'A'].tag_bits))
            return 4;
    }
    return 2;
}

static void take_row_counts(struct cursor *header, uint64_t present, uint32_t *rows)
{
    for (unsigned table = 0; table < METADATA_TABLE_COUNT; table++)
        rows[table] = present >> table & 1 ? cursor_u32(header) : 0;
}

static bool lay_out_tables(struct dotnet_metadata *metadata)
{
    struct cursor pdb = cursor_at(&metadata->pdb, PDB_HEADER_SIZE);
    uint64_t foreign = cursor_u64(&pdb);
    take_row_counts(&pdb, foreign, metadata->foreign_rows);
    struct cursor header = metadata->tables;
    cursor_bytes(&header, 6); /* the version */
    metadata->wide_heaps = cursor_u8(&header);
    cursor_u8(&header);
    uint64_t present = cursor_u64(&header);
    cursor_u64(&header); /* which are sorted */
    take_row_counts(&header, present, metadata->rows);
    if (metadata->wide_heaps & HEAP_FLAG_EXTRA_WORD)
        cursor_u32(&header);
    for (size_t table = 0; table < COUNT_OF(columns); table++) {
        for (size_t column = 0; columns[table][column]; column++) {
            metadata->row_sizes[table] += column_size(metadata, columns[table][column]);
            metadata->offsets[table][column + 1] = metadata->row_sizes[table];
        }
        metadata->starts[table] = header.position;
        cursor_bytes(&header, (uint64_t)metadata->rows[table] * metadata->row_sizes[table]);
    }
    return !header.failed;
}

bool dotnet_metadata_open(struct dotnet_metadata *metadata, struct cursor bytes)
{
    *metadata = (struct dotnet_metadata){0};
    if (cursor_u32(&bytes) != SIGNATURE)
        return false;
    cursor_u64(&bytes);                       /* the version */
    cursor_bytes(&bytes, cursor_u32(&bytes)); /* and its name */
    cursor_u16(&bytes);
    for (unsigned count = cursor_u16(&bytes); count && !bytes.failed; count--) {
        struct cursor rest = cursor_at(&bytes, cursor_u32(&bytes));
        struct cursor stream = cursor_slice(&rest, cursor_u32(&bytes));
        const char *name = cursor_string(&bytes);
        cursor_bytes(&bytes, -bytes.position % 4);
        if (strcmp(name, "#~") == 0)
            metadata->tables = stream;
        else if (strcmp(name, "#Strings") == 0)
            metadata->strings = stream;
        else if (strcmp(name, "#Blob") == 0)
            metadata->blobs = stream;
        else if (strcmp(name, "#Pdb") == 0)
            metadata->pdb = stream;
    }
    return lay_out_tables(metadata);
}

uint32_t dotnet_metadata_method_count(const struct dotnet_metadata *metadata)
{
    return metadata->rows[TABLE_METHODS];
}

uint32_t dotnet_metadata_cell(const struct dotnet_metadata *metadata, unsigned table, uint32_t row,
                              unsigned column)
{
    if (!row || row > metadata->rows[table])
        return 0;
    uint64_t position = metadata->starts[table] + (uint64_t)(row - 1) * metadata->row_sizes[table];
    const uint8_t *offset = &metadata->offsets[table][column];
    return (uint32_t)cursor_number_at(&metadata->tables, position + offset[0],
                                      (size_t)(offset[1] - offset[0]));
}

/* In a table that is sorted by this column: the last row with at most this value, or 0. */
static uint32_t last_row_up_to(const struct dotnet_metadata *metadata, unsigned table,
                               unsigned column, uint32_t value)
{
    uint32_t low = 0;
    for (uint32_t high = metadata->rows[table]; low < high;) {
        uint32_t middle = high - (high - low) / 2;
        if (dotnet_metadata_cell(metadata, table, middle, column) <= value)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

uint32_t dotnet_metadata_find(const struct dotnet_metadata *metadata, unsigned table,
                              unsigned column, uint32_t value)
{
    uint32_t row = last_row_up_to(metadata, table, column, value);
    return dotnet_metadata_cell(metadata, table, row, column) == value ? row : 0;
}

uint32_t dotnet_take_compressed(struct cursor *cursor)
{
    uint32_t number = cursor_u8(cursor);
    int more = number < 0x80 ? 0 : number < 0xc0 ? 1 : 3;
    for (number &= more ? 0x3f : 0x7f; more; more--)
        number = number << 8 | cursor_u8(cursor);
    return number;
}

struct cursor dotnet_metadata_blob(const struct dotnet_metadata *metadata, uint32_t offset)
{
    struct cursor rest = cursor_at(&metadata->blobs, offset);
    uint32_t size = dotnet_take_compressed(&rest);
    return cursor_slice(&rest, size);
}

uint32_t dotnet_metadata_body_address(const struct dotnet_metadata *metadata, uint32_t method)
{
    return dotnet_metadata_cell(metadata, TABLE_METHODS, method, METHOD_BODY);
}

static const char *string_at(const struct dotnet_metadata *metadata, uint32_t offset)
{
    struct cursor rest = cursor_at(&metadata->strings, offset);
    struct cursor part = cursor_slice(&rest, min_u64(cursor_remaining(&rest), PART_LENGTH_MAX));
    return cursor_string(&part);
}

/* False if it is empty. */
static bool add_string(const struct dotnet_metadata *metadata, uint32_t offset, struct buffer *name)
{
    const char *text = string_at(metadata, offset);
    buffer_add_string(name, text);
    return *text;
}

static void add_type(const struct dotnet_metadata *metadata, uint32_t type, int depth,
                     struct buffer *name)
{
    uint32_t nesting = dotnet_metadata_find(metadata, TABLE_NESTING, NESTING_INNER, type);
    if (nesting && depth < NESTING_MAX) {
        add_type(metadata, dotnet_metadata_cell(metadata, TABLE_NESTING, nesting, NESTING_OUTER),
                 depth + 1, name);
        buffer_add_byte(name, '+');
    }
    if (add_string(metadata, dotnet_metadata_cell(metadata, TABLE_TYPES, type, TYPE_NAMESPACE),
                   name))
        buffer_add_byte(name, '.');
    add_string(metadata, dotnet_metadata_cell(metadata, TABLE_TYPES, type, TYPE_NAME), name);
}

static void name_token(void *context, uint32_t token, char *text, size_t room)
{
    const struct dotnet_metadata *metadata = context;
    unsigned table = token >> 24;
    uint32_t row = token & 0xffffff;
    if (table != TABLE_TYPES && table != TABLE_TYPE_REFERENCES)
        return;
    const char *space =
        string_at(metadata, dotnet_metadata_cell(metadata, table, row, TYPE_NAMESPACE));
    snprintf(text, room, "%s%s%s", space, *space ? "." : "",
             string_at(metadata, dotnet_metadata_cell(metadata, table, row, TYPE_NAME)));
}

static void add_signature(const struct dotnet_metadata *metadata, uint32_t method,
                          struct buffer *name)
{
    struct cursor blob = dotnet_metadata_blob(
        metadata, dotnet_metadata_cell(metadata, TABLE_METHODS, method, METHOD_SIGNATURE));
    size_t size = min_u64(blob.size, SIGNATURE_SIZE_MAX);
    char text[SIGNATURE_SIZE_MAX];
    dotnet_signature_print(text, sizeof text, cursor_bytes(&blob, size), size, name_token,
                           (void *)metadata);
    buffer_add_string(name, text);
    buffer_add_string(name, strlen(text) + 1 == sizeof text ? ")" : "");
}

void dotnet_metadata_add_name(const struct dotnet_metadata *metadata, uint32_t method,
                              struct buffer *name)
{
    add_type(metadata, last_row_up_to(metadata, TABLE_TYPES, TYPE_FIRST_METHOD, method), 0, name);
    buffer_add_string(name, "::");
    add_string(metadata, dotnet_metadata_cell(metadata, TABLE_METHODS, method, METHOD_NAME), name);
    add_signature(metadata, method, name);
}

struct dotnet_callee dotnet_metadata_callee(const struct dotnet_metadata *metadata, uint32_t token)
{
    unsigned table = token >> 24;
    uint32_t row = token & 0xffffff;
    if (table == TABLE_INSTANTIATIONS) {
        uint32_t generic = dotnet_metadata_cell(metadata, table, row, 0);
        table = generic & 1 ? TABLE_MEMBER_REFERENCES : TABLE_METHODS;
        row = generic >> 1;
    }
    if (table == TABLE_SIGNATURES)
        return (struct dotnet_callee){
            "", dotnet_metadata_blob(metadata, dotnet_metadata_cell(metadata, table, row, 0))};
    if (table != TABLE_METHODS && table != TABLE_MEMBER_REFERENCES)
        return (struct dotnet_callee){"", {.failed = true}};
    bool is_own = table == TABLE_METHODS;
    return (struct dotnet_callee){
        string_at(metadata,
                  dotnet_metadata_cell(metadata, table, row, is_own ? METHOD_NAME : MEMBER_NAME)),
        dotnet_metadata_blob(metadata,
                             dotnet_metadata_cell(metadata, table, row,
                                                  is_own ? METHOD_SIGNATURE : MEMBER_SIGNATURE))};
}
