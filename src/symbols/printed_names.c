#include "symbols/printed_names.h"

#include "base/system.h"
#include "symbols/names.h"

#include <ctype.h>

#define HEX_DIGITS "0123456789abcdef"
#define OPERATOR "operator"

static bool has_before(const char *name, const char *end, const char *word)
{
    size_t length = strlen(word);
    return (size_t)(end - name) >= length && memcmp(end - length, word, length) == 0;
}

/* "::h0123456789abcdef" */
static bool drop_rust_hash(struct string_pool *pool, char *name, struct name_parts *parts)
{
    const char *digits = name_rust_hash(name, "::h", "");
    if (!digits)
        return false;
    parts->variant = name_variant_of_hash(pool, digits);
    name[digits - strlen("::h") - name] = '\0';
    return true;
}

/* The length of the escape that the text starts with, or 0. */
static size_t read_rust_escape(const char *text, char *character)
{
    static const struct {
        const char *escape;
        char character;
    } escapes[] = {{"$LT$", '<'}, {"$GT$", '>'}, {"$RF$", '&'}, {"$BP$", '*'},
                   {"$LP$", '('}, {"$RP$", ')'}, {"$SP$", '@'}, {"$C$", ','}};
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        *character = escapes[i].character;
        if (starts_with(text, escapes[i].escape))
            return strlen(escapes[i].escape);
    }
    if (!starts_with(text, "$u") || strspn(text + 2, HEX_DIGITS) != 2 || text[4] != '$')
        return 0;
    *character = (char)strtol(text + 2, NULL, 16);
    return isprint((uint8_t)*character) ? strlen("$u00$") : 0;
}

/* A C++ demangler leaves these in the legacy names of Rust. */
static void undo_rust_escapes(char *name)
{
    char *out = name;
    for (const char *next = name; *next;) {
        char character;
        size_t length = read_rust_escape(next, &character);
        if (length) {
            *out++ = character;
            next += length;
        } else if (starts_with(next, "..")) {
            out = mempcpy(out, "::", 2);
            next += 2;
        } else if (starts_with(next, "_$") && (out == name || out[-1] == ':')) {
            next++;
        } else {
            *out++ = *next++;
        }
    }
    *out = '\0';
}

/* "Lpackage/Class;.method(I)V", whose end the agent that wrote it may have cut off. */
static char *find_java_descriptor(char *name)
{
    char *open = strchr(name, '(');
    if (name[0] != 'L' || !open)
        return NULL;
    size_t length = (size_t)(open - name);
    return memmem(name, length, ";.", 2) || memmem(name, length, ";::", 3) ? open : NULL;
}

static void drop_clone_notes(char *name)
{
    char *note = strstr(name, " [clone .");
    if (note && ends_with(note, "]"))
        *note = '\0';
}

static char *before_qualifiers(const char *name, char *end)
{
    static const char *const qualifiers[] = {" &&", " &", " restrict", " volatile", " const"};
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        if (has_before(name, end, qualifiers[i]))
            end -= strlen(qualifiers[i]);
    return end;
}

static char *find_arguments(char *name)
{
    char *end = before_qualifiers(name, name + strlen(name));
    char *open = has_before(name, end, ")") ? opening_parenthesis(name, end - 1) : NULL;
    if (!open || open == name || strchr(" .:", open[-1]) || starts_with(name, "RegExp"))
        return NULL;
    /* These are the call operator's own, unless they follow a function such as get_operator. */
    if (has_before(name, open, OPERATOR) &&
        (open == name + strlen(OPERATOR) || has_before(name, open, ":" OPERATOR)))
        return NULL;
    return open;
}

/* Moves the end of a name, if `start` is not NULL, into the signature. */
static bool cut_signature(struct string_pool *pool, char *start, struct name_parts *parts)
{
    if (!start)
        return false;
    parts->signature = name_bounded(pool, start);
    *start = '\0';
    return true;
}

/* The demangler prints one for a template, before the last blank outside all brackets. */
static const char *after_return_type(const char *name)
{
    if (!ends_with(name, ">") || strstr(name, " thunk to "))
        return name;
    const char *start = name;
    int depth = 0;
    for (const char *next = name; *next; next++) {
        bool starts_word = next == name || strchr(": ", next[-1]);
        if (!depth && starts_word && starts_with(next, OPERATOR))
            break;
        depth += (strchr("<([{", *next) != NULL) - (strchr(">)]}", *next) != NULL);
        if (!depth && *next == ' ' && !starts_with(next, " const"))
            start = next + 1;
    }
    return depth ? name : start;
}

/* Whether an @ starts a symbol's version, and not "@plt" or part of a path. */
static bool is_version(const char *at)
{
    return at[1] == '@' || isupper((uint8_t)at[1]);
}

static struct name_parts parts_without_stub(struct string_pool *pool, char *name)
{
    if (name_is_mangled(name))
        return name_parts_of(pool, name);
    struct name_parts parts = name_alone(NULL);
    bool is_rust = drop_rust_hash(pool, name, &parts) || strstr(name, "$LT$");
    if (is_rust)
        undo_rust_escapes(name);
    if (is_rust || cut_signature(pool, find_java_descriptor(name), &parts)) {
        parts.bare = name_bounded(pool, name);
        return parts;
    }
    char *at = strchr(name, '@');
    if (at && at > name && is_version(at) && !strpbrk(at, " /"))
        *at = '\0';
    drop_clone_notes(name);
    name_drop_abi_tags(name);
    const char *bare =
        cut_signature(pool, find_arguments(name), &parts) ? after_return_type(name) : name;
    parts.bare = strchr(bare, '@') ? name_bounded(pool, bare) : name_bare(pool, bare);
    return parts;
}

struct name_parts printed_name_parts(struct string_pool *pool, const char *printed)
{
    enum {
        PRINTED_LENGTH_MAX = 8 * MANGLED_LENGTH_MAX
    };
    if (strlen(printed) > PRINTED_LENGTH_MAX)
        return name_alone(name_bounded(pool, printed));
    AUTO_FREE char *name = copy_string(printed);
    if (!ends_with(name, "@plt"))
        return parts_without_stub(pool, name);
    *strrchr(name, '@') = '\0';
    return name_of_stub(pool, parts_without_stub(pool, name));
}
