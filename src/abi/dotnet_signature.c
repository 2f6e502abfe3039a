#include "abi/dotnet_signature.h"

#include "abi/bounded_text.h"

#include <stdbool.h>

enum {
    CONVENTION_IS_GENERIC = 0x10,
    DEPTH_MAX = 32,
    RANK_MAX = 32,
    WORD_MAX = 256,
};

/* By its kind: a type as C# and as the runtime's two printers spell it. */
static const char *const primitives[][3] = {
    [0x01] = {"void", "void", "void"},
    [0x02] = {"bool", "bool", "bool"},
    [0x03] = {"char", "char", "wchar"},
    [0x04] = {"sbyte", "int8", "int8"},
    [0x05] = {"byte", "uint8", "uint8"},
    [0x06] = {"short", "int16", "int16"},
    [0x07] = {"ushort", "uint16", "uint16"},
    [0x08] = {"int", "int32", "int32"},
    [0x09] = {"uint", "uint32", "uint32"},
    [0x0a] = {"long", "int64", "int64"},
    [0x0b] = {"ulong", "uint64", "uint64"},
    [0x0c] = {"float", "float32", "float32"},
    [0x0d] = {"double", "float64", "float64"},
    [0x0e] = {"string", "string", "System.String"},
    [0x16] = {"TypedReference", "typedref", "refany"},
    [0x18] = {"nint", "int", "int"},
    [0x19] = {"nuint", "uint", "uint"},
    [0x1c] = {"object", "object", "System.Object"},
};

#define PRIMITIVE_COUNT (sizeof primitives / sizeof *primitives)

/* After the bracket that closes the one at `open`. */
static const char *after_brackets(const char *open, char closing)
{
    int depth = 0;
    for (const char *next = open;; next++) {
        depth += (*next == *open) - (*next == closing);
        if (!*next || !depth)
            return next + (*next != '\0');
    }
}

/* A name that the compiler has made up starts with "<...>". */
static const char *end_of_word(const char *start)
{
    const char *next = start;
    while (*next && !strchr(" ,()[]>&*", *next)) {
        if (*next == '<' && next > start && !strchr("./+", next[-1]))
            break;
        next = *next == '<' ? after_brackets(next, '>') : next + 1;
    }
    return next;
}

static void add_type_name(struct bounded_text *text, const char *word)
{
    for (size_t kind = 0; kind < PRIMITIVE_COUNT; kind++) {
        const char *const *names = primitives[kind];
        if (names[0] && (strcmp(word, names[1]) == 0 || strcmp(word, names[2]) == 0)) {
            bounded_add(text, names[0]);
            return;
        }
    }
    /* EventPipe leaves out the types around a nested one. */
    const char *start = strrchr(word, '/');
    if (!start && strncmp(word, "System.", strlen("System.")) == 0)
        start = strrchr(word, '.');
    start = start ? start + 1 : word;
    bounded_add_bytes(text, start, strcspn(start, "`"));
}

/* Takes one word, and gives what follows it. `is_unsigned` carries over to the next. */
static const char *reduce_word(struct bounded_text *text, const char *start, bool *is_unsigned)
{
    const char *end = end_of_word(start);
    char word[WORD_MAX];
    struct bounded_text copy = {word, 0, sizeof word};
    bounded_add(&copy, *is_unsigned ? "u" : "");
    bounded_add_bytes(&copy, start, (size_t)(end - start));
    *is_unsigned = strcmp(word, "unsigned") == 0;
    bool is_pointer = strcmp(word, "method") == 0 || strcmp(word, "fnptr") == 0;
    bool is_modifier = strcmp(word, "modreq") == 0 || strcmp(word, "modopt") == 0;
    if ((is_pointer && *end == ' ') || is_modifier) {
        bounded_add(text, is_pointer ? "delegate*" : "");
        return strchr(end, '(') ? after_brackets(strchr(end, '('), ')') : end;
    }
    /* Any other word before a blank says what sort of type comes: "class", "value", "native". */
    if (*end != ' ' || strncmp(end, " mod", strlen(" mod")) == 0)
        add_type_name(text, word);
    else if (strcmp(word, "required_modifier") == 0 || strcmp(word, "optional_modifier") == 0)
        return end_of_word(end + 1);
    return end;
}

/* A local function gets the variables that it uses in further parameters, after its own. */
static bool drops_closures(struct bounded_text *text, const char *next)
{
    static const char closure[] = "<>c__DisplayClass";
    if (*next != '(' && *next != ',')
        return false;
    const char *word = next + 1;
    while (*end_of_word(word) == ' ' || *word == '[')
        word = *word == '[' ? after_brackets(word, ']') : end_of_word(word) + 1;
    const char *end = end_of_word(word);
    if (!memmem(word, (size_t)(end - word), closure, strlen(closure)))
        return false;
    if (*end == '<')
        end = after_brackets(end, '>');
    if (*end == '&')
        bounded_add(text, *next == '(' ? "(" : "");
    return *end == '&';
}

void dotnet_signature_reduce(char *text, size_t room, const char *printed)
{
    struct bounded_text *out = &(struct bounded_text){text, 0, room};
    bool is_unsigned = false;
    bounded_add(out, "");
    for (const char *next = printed; *next;) {
        if (drops_closures(out, next)) {
            bounded_add(out, ")");
            return;
        }
        if (*next == '[') { /* an assembly, or the dimensions of an array */
            const char *end = after_brackets(next, ']');
            for (bool is_array = next > printed && next[-1] != ' '; next < end; next++)
                bounded_add_bytes(out, next, is_array && strchr("[,]", *next));
        } else if (strchr(" ,()]>&*", *next) ||
                   (*next == '<' && !strchr(" (,", next[-(next > printed)]))) {
            bounded_add_bytes(out, next, *next != ' ');
            bounded_add(out, *next == ',' ? " " : "");
            if (*next++ == ')')
                return;
        } else {
            next = reduce_word(out, next, &is_unsigned);
        }
    }
}

struct printer {
    const uint8_t *next, *end;
    dotnet_type_namer *namer;
    void *context;
    bool is_cut; /* it has ended too soon, or nests too deeply */
};

static uint8_t take_byte(struct printer *printer)
{
    printer->is_cut |= printer->next == printer->end;
    return printer->next < printer->end ? *printer->next++ : 0;
}

static uint32_t take_number(struct printer *printer)
{
    uint32_t number = take_byte(printer);
    int more = number < 0x80 ? 0 : number < 0xc0 ? 1 : 3;
    for (number &= more ? 0x3f : 0x7f; more; more--)
        number = number << 8 | take_byte(printer);
    return number;
}

static void add_number(struct bounded_text *text, uint32_t number)
{
    if (number >= 10)
        add_number(text, number / 10);
    bounded_add_bytes(text, &"0123456789"[number % 10], 1);
}

static uint32_t take_token(struct printer *printer)
{
    static const uint32_t tables[] = {0x02, 0x01, 0x1b, 0};
    uint32_t coded = take_number(printer);
    return tables[coded & 3] << 24 | (coded >> 2 & 0xffffff);
}

static void print_token(struct printer *printer, struct bounded_text *text)
{
    uint32_t token = take_token(printer);
    char name[WORD_MAX] = "";
    if (text->size + 1 < text->room)
        printer->namer(printer->context, token, name, sizeof name);
    bounded_add(text, "class ");
    bounded_add(text, name);
}

static void print_dimensions(struct printer *printer, struct bounded_text *text)
{
    bounded_add(text, "[");
    for (uint32_t rank = take_number(printer); rank > 1 && rank <= RANK_MAX; rank--)
        bounded_add(text, ",");
    bounded_add(text, "]");
    for (int list = 0; list < 2; list++) /* of sizes, and of lower bounds */
        for (uint32_t left = take_number(printer); left && printer->next < printer->end; left--)
            take_number(printer);
}

static void print_method(struct printer *printer, struct bounded_text *text, int depth);
static void print_type(struct printer *printer, struct bounded_text *text, int depth);

static void print_types(struct printer *printer, struct bounded_text *text, uint32_t count,
                        int depth)
{
    for (uint32_t i = 0; i < count && printer->next < printer->end; i++) {
        bounded_add(text, i ? "," : "");
        print_type(printer, text, depth);
    }
}

static void print_type(struct printer *printer, struct bounded_text *text, int depth)
{
    uint8_t kind = take_byte(printer);
    if (depth++ > DEPTH_MAX) {
        printer->next = printer->end;
        printer->is_cut = true;
    } else if (kind == TYPE_STRUCT || kind == TYPE_CLASS) {
        print_token(printer, text);
    } else if (kind == TYPE_VARIABLE || kind == TYPE_METHOD_VARIABLE) {
        bounded_add(text, kind == TYPE_VARIABLE ? "!" : "!!");
        add_number(text, take_number(printer));
    } else if (kind == TYPE_POINTER || kind == TYPE_REFERENCE || kind == TYPE_VECTOR) {
        print_type(printer, text, depth);
        bounded_add(text, kind == TYPE_VECTOR ? "[]" : kind == TYPE_POINTER ? "*" : "&");
    } else if (kind == TYPE_ARRAY) {
        print_type(printer, text, depth);
        print_dimensions(printer, text);
    } else if (kind == TYPE_INSTANTIATION) {
        print_type(printer, text, depth);
        bounded_add(text, "<");
        print_types(printer, text, take_number(printer), depth);
        bounded_add(text, ">");
    } else if (kind == TYPE_FUNCTION) {
        bounded_add(text, "method ()");
        print_method(printer, &(struct bounded_text){0}, depth);
    } else if (kind == TYPE_REQUIRED_MODIFIER || kind == TYPE_OPTIONAL_MODIFIER) {
        take_number(printer);
        print_type(printer, text, depth);
    } else if (kind < PRIMITIVE_COUNT && primitives[kind][1]) {
        bounded_add(text, primitives[kind][1]);
    }
}

static uint32_t take_parameter_count(struct printer *printer)
{
    if (take_byte(printer) & CONVENTION_IS_GENERIC)
        take_number(printer);
    return take_number(printer);
}

static void print_method(struct printer *printer, struct bounded_text *text, int depth)
{
    uint32_t count = take_parameter_count(printer);
    print_type(printer, &(struct bounded_text){0}, depth); /* the result */
    bounded_add(text, "(");
    print_types(printer, text, count, depth);
    bounded_add(text, ")");
}

void dotnet_signature_print(char *text, size_t room, const uint8_t *signature, size_t size,
                            dotnet_type_namer *namer, void *context)
{
    struct printer printer = {signature, signature ? signature + size : NULL, namer, context,
                              false};
    print_method(&printer, &(struct bounded_text){text, 0, room}, 0);
}

struct dotnet_blob dotnet_signature_result(struct dotnet_blob method)
{
    struct printer printer = {.next = method.bytes, .end = method.bytes + method.size};
    take_parameter_count(&printer);
    while (printer.next < printer.end &&
           (*printer.next == TYPE_REQUIRED_MODIFIER || *printer.next == TYPE_OPTIONAL_MODIFIER)) {
        take_byte(&printer);
        take_number(&printer);
    }
    const uint8_t *start = printer.next;
    print_type(&printer, &(struct bounded_text){0}, 0);
    return (struct dotnet_blob){start, printer.is_cut ? 0 : (uint32_t)(printer.next - start)};
}

uint32_t dotnet_signature_locals(struct dotnet_blob *locals)
{
    struct printer printer = {.next = locals->bytes, .end = locals->bytes + locals->size};
    take_byte(&printer);
    uint32_t count = take_number(&printer);
    *locals = (struct dotnet_blob){printer.next, (uint32_t)(printer.end - printer.next)};
    return count;
}

uint32_t dotnet_signature_generic_type(struct dotnet_blob type)
{
    struct printer printer = {.next = type.bytes, .end = type.bytes + type.size};
    if (take_byte(&printer) != TYPE_INSTANTIATION)
        return 0;
    take_byte(&printer);
    return take_token(&printer);
}
