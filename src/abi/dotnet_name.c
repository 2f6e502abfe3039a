#include "abi/dotnet_name.h"

#include "abi/bounded_text.h"

#include <ctype.h>

enum {
    /* Of generated names within one another, as for an async lambda in a local function. */
    NESTING_MAX = 8
};

struct piece {
    const char *start, *end;
};

/* The compiler's names have the form "<inner>suffix", and the suffix tells what they are for. */
struct generated_name {
    struct piece inner, suffix;
};

static size_t length_of(struct piece piece)
{
    return (size_t)(piece.end - piece.start);
}

static bool has_prefix(struct piece piece, const char *prefix)
{
    return length_of(piece) >= strlen(prefix) && memcmp(piece.start, prefix, strlen(prefix)) == 0;
}

/* The first of these characters outside any brackets, or the end. */
static const char *find_outside_brackets(struct piece piece, const char *characters)
{
    int depth = 0;
    for (const char *next = piece.start; next < piece.end; next++) {
        if (depth <= 0 && strchr(characters, *next))
            return next;
        depth += (*next == '<' || *next == '[') - (*next == '>' || *next == ']');
    }
    return piece.end;
}

static bool parse_generated(struct piece piece, struct generated_name *name)
{
    if (!has_prefix(piece, "<"))
        return false;
    const char *close = find_outside_brackets((struct piece){piece.start + 1, piece.end}, ">");
    if (close == piece.end)
        return false;
    *name = (struct generated_name){{piece.start + 1, close}, {close + 1, piece.end}};
    return true;
}

static struct piece whole(const char *text)
{
    return (struct piece){text, text + strlen(text)};
}

static void add_part(struct bounded_text *name, struct piece piece)
{
    if (name->size)
        bounded_add(name, ".");
    bounded_add_bytes(name, piece.start, length_of(piece));
}

/* A method that implements an interface explicitly has the interface's full name before its own. */
static struct piece without_interface(struct piece method)
{
    for (struct piece rest = method; rest.start < rest.end;) {
        const char *dot = find_outside_brackets(rest, ".-");
        if (dot == rest.start || dot + 1 >= rest.end || isdigit((unsigned char)dot[1]))
            break;
        method.start = rest.start = dot + 1;
    }
    return method;
}

static bool add_helper(struct bounded_text *name, struct piece method)
{
    static const char *const helpers[][2] = {
        {"<>m__Finally", "finally#"}, /* an iterator's block */
        {"<>n__", "base#"},           /* calls the base class for a lambda or a state machine */
        {"-ctor", ".ctor"},           /* the name of a state machine can have no dot */
        {"-cctor", ".cctor"},
    };
    for (size_t i = 0; i < sizeof helpers / sizeof helpers[0]; i++) {
        if (!has_prefix(method, helpers[i][0]))
            continue;
        method.start += strlen(helpers[i][0]);
        add_part(name, whole(helpers[i][1]));
        bounded_add_bytes(name, method.start, length_of(method));
        return true;
    }
    return false;
}

static void add_method(struct bounded_text *name, struct piece method, int depth)
{
    struct generated_name generated;
    if (add_helper(name, method))
        return;
    if (depth == NESTING_MAX || !parse_generated(method, &generated) ||
        !length_of(generated.inner)) {
        add_part(name, without_interface(method));
        return;
    }
    add_method(name, generated.inner, depth + 1);
    struct piece suffix = generated.suffix;
    if (has_prefix(suffix, "g__")) {
        suffix.start += strlen("g__");
        add_part(name, (struct piece){suffix.start, find_outside_brackets(suffix, "|")});
    } else if (has_prefix(suffix, "b__")) {
        const char *number = (const char *)memrchr(suffix.start, '_', length_of(suffix)) + 1;
        bounded_add(name, ".lambda#");
        bounded_add_bytes(name, number, (size_t)(suffix.end - number));
    }
}

/* Adds one name of the type's path. True if it is the state machine of a method. */
static bool add_type(struct bounded_text *name, struct piece type, bool *is_closure)
{
    type.end = find_outside_brackets(type, "`[");
    struct generated_name generated;
    bool is_generated = parse_generated(type, &generated);
    *is_closure = is_generated && !length_of(generated.inner) && has_prefix(generated.suffix, "c");
    if (*is_closure)
        return false;
    if (is_generated && length_of(generated.inner) && has_prefix(generated.suffix, "d")) {
        add_method(name, generated.inner, 0);
        return true;
    }
    /* A type that is local to a file: "<File>F", a checksum, "__" and its name. */
    const char *own = is_generated && has_prefix(generated.suffix, "F")
                          ? memmem(generated.suffix.start, length_of(generated.suffix), "__", 2)
                          : NULL;
    add_part(name, (struct piece){own ? own + 2 : type.start, type.end});
    return false;
}

void dotnet_name_write(char *text, size_t room, const char *type, const char *method)
{
    struct bounded_text *name = &(struct bounded_text){.bytes = text, .room = room};
    *text = '\0';
    bool is_state_machine = false;
    bool is_closure = false;
    for (struct piece rest = whole(type); rest.start < rest.end;) {
        const char *end = find_outside_brackets(rest, ".+/");
        is_state_machine = add_type(name, (struct piece){rest.start, end}, &is_closure);
        rest.start = end + (end < rest.end);
    }
    if (is_state_machine && strcmp(method, "MoveNext") == 0)
        return;
    /* Or its constructors would pass for those of the type around it. */
    if (is_closure && method[0] != '<')
        bounded_add(name, ".closure");
    add_method(name, whole(method), 0);
    /* It starts an async Main, and waits for it. */
    if (strcmp(method, "<Main>") == 0)
        bounded_add(name, ".entry");
}

bool dotnet_variant_write(char *text, size_t room, const char *type, const char *method)
{
    struct bounded_text *variant = &(struct bounded_text){.bytes = text, .room = room};
    bool is_state_machine = false;
    bool is_closure;
    *text = '\0';
    for (struct piece rest = whole(type); rest.start < rest.end;) {
        struct piece part = {rest.start, find_outside_brackets(rest, ".+/")};
        rest.start = part.end + (part.end < rest.end);
        is_state_machine = add_type(&(struct bounded_text){0}, part, &is_closure);
        part.end = find_outside_brackets(part, "[");
        if (*part.start != '<' && !memchr(part.start, '`', length_of(part)))
            continue;
        bounded_add(variant, variant->size ? "." : " (");
        bounded_add_bytes(variant, part.start, length_of(part));
    }
    bool is_body = is_state_machine && strcmp(method, "MoveNext") == 0;
    if (method[0] == '<' || without_interface(whole(method)).start != method) {
        bounded_add(variant, variant->size ? "." : " (");
        bounded_add(variant, method);
    }
    bounded_add(variant, variant->size ? ")" : "");
    return is_body;
}
