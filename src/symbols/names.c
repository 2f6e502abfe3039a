#include "symbols/names.h"

#include "base/system.h"
#include "symbols/demangle.h"

#include <zlib.h>

bool name_is_mangled(const char *name)
{
    return name[0] == '_' &&
           (name[1] == 'Z' || (name[1] == 'R' && name[2] && strchr("CNMXYI", name[2])));
}

static bool is_inside_character(char byte)
{
    return ((uint8_t)byte & 0xc0) == 0x80;
}

const char *name_bounded(struct string_pool *pool, const char *name)
{
    enum {
        TAIL_LENGTH = 512,
        MARK_LENGTH = sizeof "...#01234567..." - 1
    };
    size_t length = strlen(name);
    if (length <= NAME_LENGTH_MAX)
        return string_pool_intern(pool, name);
    int head = NAME_LENGTH_MAX - MARK_LENGTH - TAIL_LENGTH;
    while (head > 0 && is_inside_character(name[head]))
        head--;
    const char *tail = name + length - TAIL_LENGTH;
    while (is_inside_character(*tail))
        tail++;
    AUTO_FREE char *cut = format_string("%.*s...#%08lx...%s", head, name,
                                        crc32(0, (const void *)name, (uInt)length), tail);
    return string_pool_intern(pool, cut);
}

char *opening_parenthesis(const char *text, char *close)
{
    size_t depth = 0;
    for (char *next = close + 1; next > text;) {
        next--;
        if (*next == ')')
            depth++;
        else if (*next == '(' && --depth == 0)
            return next;
    }
    return NULL;
}

char *last_parentheses(const char *text)
{
    char *close = strrchr(text, ')');
    char *open = close ? opening_parenthesis(text, close) : NULL;
    return open == text ? NULL : open;
}

void name_drop_abi_tags(char *name)
{
    char *out = name;
    for (const char *next = name; *next;) {
        const char *end = starts_with(next, "[abi:") ? strchr(next, ']') : NULL;
        if (end)
            next = end + 1;
        else
            *out++ = *next++;
    }
    *out = '\0';
}

static bool is_clone_word(const char *word, bool is_numbered)
{
    static const struct {
        const char *word;
        bool needs_number;
    } suffixes[] = {
        {"cold", false},     {"localalias", false}, {"cfi", false},     {"isra", true},
        {"constprop", true}, {"part", true},        {"lto_priv", true}, {"llvm", true},
        {"__uniq", true},    {"__part", true},      {"clone", true},    {"specialized", true},
    };
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (strcmp(word, suffixes[i].word) == 0)
            return is_numbered || !suffixes[i].needs_number;
    return false;
}

/* Works from the end, since a dot is also an ordinary part of names in Go and in assembly. */
static void drop_clone_suffixes(char *name)
{
    AUTO_FREE char *rest = copy_string(name);
    bool is_numbered = false;
    for (char *dot; (dot = strrchr(rest, '.')) && dot > rest; *dot = '\0') {
        bool is_number = dot[1] && !dot[1 + strspn(dot + 1, "0123456789")];
        if (is_clone_word(dot + 1, is_numbered))
            name[dot - rest] = '\0';
        else if (!is_number)
            break;
        is_numbered = is_number;
    }
}

size_t name_stem_length(const char *linkage_name)
{
    size_t length = strnlen(linkage_name, MANGLED_LENGTH_MAX + 1);
    if (length == 0 || length > MANGLED_LENGTH_MAX ||
        (!memchr(linkage_name, '.', length) && !memchr(linkage_name, '@', length)))
        return length;
    AUTO_FREE char *name = copy_string(linkage_name);
    *strchrnul(name + 1, '@') = '\0';
    drop_clone_suffixes(name);
    return strlen(name);
}

static char *copy_stem(const char *linkage_name)
{
    size_t length = name_stem_length(linkage_name);
    return memcpy(allocate(length + 1, 1), linkage_name, length);
}

static bool can_demangle(const char *stem)
{
    return name_is_mangled(stem) && strlen(stem) <= MANGLED_LENGTH_MAX;
}

const char *name_bare(struct string_pool *pool, const char *linkage_name)
{
    AUTO_FREE char *name = copy_stem(linkage_name);
    AUTO_FREE char *demangled = can_demangle(name) ? demangle(name, UNCUT_LENGTH_MAX) : NULL;
    return name_bounded(pool, demangled ? demangled : name);
}

const char *name_rust_hash(const char *name, const char *before, const char *after)
{
    enum {
        DIGITS = 16
    };
    size_t size = strlen(before) + DIGITS + strlen(after);
    if (strlen(name) <= size || !ends_with(name, after))
        return NULL;
    const char *start = name + strlen(name) - size;
    const char *digits = start + strlen(before);
    return starts_with(start, before) && strspn(digits, "0123456789abcdef") == DIGITS ? digits
                                                                                      : NULL;
}

const char *name_variant_of_hash(struct string_pool *pool, const char *hash)
{
    AUTO_FREE char *variant = format_string("#%.8s", hash);
    return string_pool_intern(pool, variant);
}

struct name_parts name_parts_of(struct string_pool *pool, const char *linkage_name)
{
    struct name_parts parts = name_alone(name_bare(pool, linkage_name));
    if (!name_is_mangled(linkage_name))
        return parts;
    AUTO_FREE char *name = copy_stem(linkage_name);
    const char *hash = name_rust_hash(name, "17h", "E");
    if (hash) {
        parts.variant = name_variant_of_hash(pool, hash);
        return parts;
    }
    bool is_cut = strstr(parts.bare, "...#");
    AUTO_FREE char *signature = !is_cut && name[1] == 'Z' && can_demangle(name)
                                    ? demangle_parameters(name, parts.bare, UNCUT_LENGTH_MAX)
                                    : NULL;
    if (signature)
        parts.signature = name_bounded(pool, signature);
    /* Two names may differ only in what was cut off. */
    if (is_cut || ends_with(parts.signature, "...")) {
        AUTO_FREE char *digits =
            format_string("%08lx", crc32(0, (const void *)name, (uInt)strlen(name)));
        parts.variant = name_variant_of_hash(pool, digits);
    }
    return parts;
}

struct name_parts name_of_stub(struct string_pool *pool, struct name_parts callee)
{
    AUTO_FREE char *name = format_string("%s@plt", callee.bare);
    callee.bare = string_pool_intern(pool, name);
    return callee;
}

size_t name_privacy(const char *name)
{
    size_t count = 0;
    while (count < 3 && name[count] == '_')
        count++;
    bool is_generated = starts_with(name, "__GI_") || starts_with(name, "__EI_"); /* by glibc */
    return name_is_mangled(name) ? 0 : count + 2 * (size_t)is_generated;
}

static size_t length_without_version(const char *name)
{
    size_t length = strnlen(name, MANGLED_LENGTH_MAX);
    const char *version = memchr(name, '@', length);
    return version ? (size_t)(version - name) : length;
}

int name_compare_aliases(const char *a, const char *b)
{
    int order = compare_u64(name_privacy(a), name_privacy(b));
    if (!order)
        order = compare_u64(length_without_version(a), length_without_version(b));
    return order ? order : strncmp(a, b, MANGLED_LENGTH_MAX);
}
