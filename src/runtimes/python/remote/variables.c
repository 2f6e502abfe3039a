#include "runtimes/python/remote/variables.h"

#include "runtimes/python/remote/containers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
    VARIABLES_MAX = 256,
    CHARACTERS_SHOWN = 120,
    ITEMS_SHOWN = 10,
    DEPTH_SHOWN = 3,
    /* Containers show no further items once the text is this long. */
    TEXT_SIZE_MAX = 240,

    CODE_HAS_STAR_ARGUMENTS = 4,
    CODE_HAS_KEYWORD_ARGUMENTS = 8,
    VARIABLE_IS_CELL = 0x40,
    VARIABLE_IS_FREE = 0x80,
};

static void describe(struct python_objects *objects, uint64_t object, int depth,
                     struct buffer *text);

static void add_escaped(struct buffer *text, const char *bytes, size_t size, bool is_text)
{
    static const char escapes[] = "\\\\''\nn\rr\tt";
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = (uint8_t)bytes[i];
        const char *escape = escapes;
        while (*escape && *escape != bytes[i])
            escape += 2;
        if (*escape)
            buffer_printf(text, "\\%c", escape[1]);
        else if (byte < ' ' || byte == 0x7f || (byte > 0x7f && !is_text))
            buffer_printf(text, "\\x%02x", byte);
        else
            buffer_add_byte(text, byte);
    }
}

static bool describe_text(struct python_objects *objects, uint64_t object, bool is_text,
                          struct buffer *text)
{
    CLEANUP(buffer_free) struct buffer start = {0};
    int64_t length = is_text ? python_string(objects, object, CHARACTERS_SHOWN, &start)
                             : (intptr_t)python_word(objects, object + objects->header);
    size_t size = min_u64((uint64_t)length, CHARACTERS_SHOWN);
    if (length < 0 || (!is_text && !page_cache_read(&objects->memory, buffer_extend(&start, size),
                                                    size, object + objects->layout.bytes_data)))
        return false;
    buffer_add_string(text, is_text ? "'" : "b'");
    add_escaped(text, start.bytes, start.size, is_text);
    buffer_printf(text, length > CHARACTERS_SHOWN ? "'... (%" PRId64 " in all)" : "'", length);
    return true;
}

/* With the fewest digits that give the same number again. */
static void describe_float(struct python_objects *objects, uint64_t object, struct buffer *text)
{
    double value = 0;
    page_cache_read(&objects->memory, &value, sizeof value, object + (objects->header + 7) / 8 * 8);
    bool is_plain = value == 0 || (fabs(value) >= 1e-4 && fabs(value) < 1e16);
    char digits[64];
    for (int precision = is_plain; precision <= 21; precision++) {
        snprintf(digits, sizeof digits, is_plain ? "%.*f" : "%.*e", precision, value);
        if (strtod(digits, NULL) == value)
            break;
    }
    buffer_add_string(text, isnan(value) ? "nan" : digits);
}

// NOLINTNEXTLINE(misc-no-recursion): it goes DEPTH_SHOWN deep
static void describe_items(struct python_objects *objects, uint64_t object, const char *brackets,
                           int depth, struct buffer *text)
{
    size_t limit = depth < DEPTH_SHOWN ? ITEMS_SHOWN : 0;
    AUTO_FREE python_item_list pairs = {0};
    AUTO_FREE address_list items = {0};
    python_dict_items(objects, object, limit, &pairs);
    python_items(objects, object, limit, &items);
    buffer_add_byte(text, (uint8_t)brackets[0]);
    size_t shown = 0;
    for (; shown < pairs.count + items.count && text->size < TEXT_SIZE_MAX; shown++) {
        buffer_add_string(text, shown ? ", " : "");
        if (pairs.count) {
            describe(objects, pairs.items[shown].key, depth + 1, text);
            buffer_add_string(text, ": ");
        }
        describe(objects, pairs.count ? pairs.items[shown].value : items.items[shown], depth + 1,
                 text);
    }
    uint64_t length = python_length(objects, object);
    if (shown < length)
        buffer_printf(text, "%s... (%" PRIu64 " in all)", shown ? ", " : "", length);
    else if (shown == 1 && brackets[0] == '(')
        buffer_add_byte(text, ',');
    buffer_add_byte(text, (uint8_t)brackets[1]);
}

static void describe_by_name(struct python_objects *objects, const char *kind, uint64_t name,
                             struct buffer *text)
{
    buffer_printf(text, "<%s ", kind);
    python_string(objects, name, CHARACTERS_SHOWN, text);
    buffer_add_byte(text, '>');
}

/* False if it has no value to show. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool describe_value(struct python_objects *objects, uint64_t object, enum python_kind kind,
                           int depth, struct buffer *text)
{
    uint64_t magnitude;
    bool is_negative;
    switch (kind) {
    case KIND_NONE:
        buffer_add_string(text, "None");
        return true;
    case KIND_BOOL:
    case KIND_INT:
        if (!python_integer(objects, object, &magnitude, &is_negative))
            return false;
        if (kind == KIND_BOOL)
            buffer_add_string(text, magnitude ? "True" : "False");
        else
            buffer_printf(text, "%s%" PRIu64, is_negative ? "-" : "", magnitude);
        return true;
    case KIND_FLOAT:
        describe_float(objects, object, text);
        return true;
    case KIND_STRING:
    case KIND_BYTES:
        return describe_text(objects, object, kind == KIND_STRING, text);
    case KIND_TUPLE:
    case KIND_LIST:
        describe_items(objects, object, kind == KIND_TUPLE ? "()" : "[]", depth, text);
        return true;
    case KIND_SET:
    case KIND_FROZENSET:
    case KIND_DICT:
        if (kind == KIND_DICT || python_length(objects, object))
            describe_items(objects, object, "{}", depth, text);
        return true;
    case KIND_FUNCTION:
        describe_by_name(
            objects, "function",
            python_word(objects, python_word(objects, python_code_slot(objects, object)) +
                                     objects->layout.code_name),
            text);
        return true;
    case KIND_MODULE:
        describe_by_name(objects, "module", python_attribute(objects, object, "__name__"), text);
        return true;
    default:
        return false;
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static void describe(struct python_objects *objects, uint64_t object, int depth,
                     struct buffer *text)
{
    const struct python_type *type = python_type_of(objects, object);
    if (type->kind == KIND_TYPE) {
        buffer_printf(text, "<class %s>", python_type_at(objects, object)->name);
        return;
    }
    size_t start = text->size;
    bool is_named = type->is_subclass || type->kind == KIND_FROZENSET ||
                    (type->kind == KIND_SET && !python_length(objects, object));
    if (is_named)
        buffer_printf(text, "%s(", type->name);
    if (describe_value(objects, object, type->kind, depth, text)) {
        buffer_add_string(text, is_named ? ")" : "");
        return;
    }
    text->size = start;
    buffer_printf(text, "<%s at 0x%" PRIx64 ">", type->kind ? type->name : "unreadable", object);
}

void python_describe(struct python_objects *objects, uint64_t object, struct buffer *text)
{
    describe(objects, object, 0, text);
}

struct variable_name {
    uint64_t string;
    uint8_t kind;
};

typedef VECTOR(struct variable_name) variable_name_list;

/* In the order of a frame's variables. */
static variable_name_list read_names(struct python_objects *objects, uint64_t code)
{
    static const struct {
        const char *member;
        uint8_t kind;
    } groups[] = {
        {"co_varnames", 0}, {"co_cellvars", VARIABLE_IS_CELL}, {"co_freevars", VARIABLE_IS_FREE}};
    variable_name_list names = {0};
    /* From 3.11 one tuple has them all. It and their kinds come just before the file's name. */
    bool is_joined = objects->minor >= 11;
    uint64_t file = code + objects->layout.code_file;
    uint64_t kinds = python_word(objects, file - WORD) + objects->layout.bytes_data;
    for (size_t group = 0; group < (is_joined ? 1 : COUNT_OF(groups)); group++) {
        uint64_t tuple = is_joined ? python_word(objects, file - 2 * WORD)
                                   : python_attribute(objects, code, groups[group].member);
        for (uint64_t i = 0, name;
             names.count < VARIABLES_MAX && (name = python_item(objects, tuple, i)); i++) {
            uint8_t kind =
                is_joined ? (uint8_t)python_number(objects, kinds + i, 1) : groups[group].kind;
            vector_push(&names, (struct variable_name){name, kind});
        }
    }
    return names;
}

static uint64_t count_arguments(struct python_objects *objects, uint64_t code)
{
    uint64_t flags = code + objects->header + (objects->minor <= 10 ? 20 : 4 * WORD);
    uint64_t counts =
        objects->minor <= 10 ? code + objects->header : flags + (objects->minor == 11 ? 8 : 4);
    uint64_t bits = python_number(objects, flags, 4);
    /* The second count is of those among the first that are positional only. */
    return python_number(objects, counts, 4) + python_number(objects, counts + 8, 4) +
           !!(bits & CODE_HAS_STAR_ARGUMENTS) + !!(bits & CODE_HAS_KEYWORD_ARGUMENTS);
}

void python_variable_list_free(python_variable_list *variables)
{
    vector_for_each (variable, variables) {
        free(variable->name);
        free(variable->value);
    }
    vector_free(variables);
}

void python_read_variables(struct python_objects *objects, const struct python_frame *frame,
                           python_variable_list *variables)
{
    if (!frame->address)
        return;
    AUTO_FREE variable_name_list names = read_names(objects, frame->code);
    uint64_t first = python_frame_variables(objects, frame->address);
    uint64_t arguments = count_arguments(objects, frame->code);
    for (size_t i = 0; i < names.count; i++) {
        /* Up to 3.10 an argument that is in a cell has a second variable for that. */
        size_t place = i;
        for (size_t later = i; later < names.count; later++)
            if (names.items[later].string == names.items[i].string &&
                names.items[later].kind == VARIABLE_IS_CELL && objects->minor <= 10)
                place = later;
        uint64_t value = python_untagged(python_word(objects, first + place * WORD));
        if ((names.items[place].kind & (VARIABLE_IS_CELL | VARIABLE_IS_FREE)) &&
            python_kind_of(objects, value) == KIND_CELL)
            value = python_word(objects, value + objects->header);
        CLEANUP(buffer_free) struct buffer name = {0};
        CLEANUP(buffer_free) struct buffer text = {0};
        if (!value || python_string(objects, names.items[i].string, CHARACTERS_SHOWN, &name) <= 0)
            continue;
        if (place != i)
            names.items[place].string = 0;
        python_describe(objects, value, &text);
        vector_push(variables,
                    (struct python_variable){copy_string(buffer_text(&name)),
                                             copy_string(buffer_text(&text)), i < arguments});
    }
}

uint64_t python_code_slot(const struct python_objects *objects, uint64_t function)
{
    return function + objects->header + (objects->minor >= 10 ? 4 * WORD : 0);
}

int64_t python_variable_position(struct python_objects *objects, uint64_t code, const char *name,
                                 bool in_closure)
{
    AUTO_FREE variable_name_list names = read_names(objects, code);
    int64_t position = 0;
    vector_for_each (variable, &names) {
        if (in_closure && !(variable->kind & VARIABLE_IS_FREE))
            continue;
        if (python_string_is(objects, variable->string, name))
            return position;
        position++;
    }
    return -1;
}
