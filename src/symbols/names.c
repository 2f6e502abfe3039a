#include "symbols/names.h"

#include "base/system.h"
#include "symbols/demangle.h"

bool name_is_mangled(const char *name)
{
    return name[0] == '_' &&
           (name[1] == 'Z' || (name[1] == 'R' && name[2] && strchr("CNMXYI", name[2])));
}

const char *name_bounded(struct string_pool *pool, const char *name)
{
    if (strnlen(name, NAME_LENGTH_MAX + 1) <= NAME_LENGTH_MAX)
        return string_pool_intern(pool, name);
    size_t length = NAME_LENGTH_MAX - strlen("...");
    while (length > 0 && ((uint8_t)name[length] & 0xc0) == 0x80) /* inside a UTF-8 character */
        length--;
    AUTO_FREE char *cut = format_string("%.*s...", (int)length, name);
    return string_pool_intern(pool, cut);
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

const char *name_bare(struct string_pool *pool, const char *linkage_name)
{
    size_t length = strnlen(linkage_name, MANGLED_LENGTH_MAX + 1);
    if (length == 0 || length > MANGLED_LENGTH_MAX)
        return name_bounded(pool, linkage_name);
    AUTO_FREE char *name = copy_string(linkage_name);
    *strchrnul(name + 1, '@') = '\0';
    drop_clone_suffixes(name);
    AUTO_FREE char *demangled = name_is_mangled(name) ? demangle(name, NAME_LENGTH_MAX) : NULL;
    return name_bounded(pool, demangled ? demangled : name);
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
