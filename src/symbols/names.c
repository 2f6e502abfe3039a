#include "symbols/names.h"

#include "base/system.h"

#include <setjmp.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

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

static bool is_clone_word(const char *word)
{
    static const char *const words[] = {
        "cold", "isra",   "constprop", "part",  "lto_priv",    "llvm",
        "cfi",  "__uniq", "__part",    "clone", "specialized", "localalias",
    };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcmp(word, words[i]) == 0)
            return true;
    return false;
}

/* Works from the end, since a dot is also an ordinary part of names in Go and in assembly. */
static void drop_clone_suffixes(char *name)
{
    char *end = name + strlen(name);
    for (char *dot; (dot = memrchr(name, '.', (size_t)(end - name))) && dot > name; end = dot) {
        char following = *end;
        *end = '\0';
        bool is_word = is_clone_word(dot + 1);
        bool is_number = dot[1] && !dot[1 + strspn(dot + 1, "0123456789")];
        *end = following;
        if (is_word)
            *dot = '\0';
        else if (!is_number)
            break;
    }
}

static void drop_abi_tags(char *name)
{
    for (char *tag = name, *end; (tag = strstr(tag, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end));
}

struct output {
    struct buffer text;
    jmp_buf full;
};

/* A short name can expand without limit, and a jump is the only way to stop the demangler. */
static void collect(const char *piece, size_t size, void *context)
{
    struct output *output = context;
    buffer_add(&output->text, piece, size);
    if (output->text.size > 2 * (size_t)NAME_LENGTH_MAX)
        longjmp(output->full, 1);
}

static bool demangle(const char *name, struct output *output)
{
    if (setjmp(output->full))
        return true;
    /* Rust goes first, because its legacy names are also valid as C++. */
    if (rust_demangle_callback(name, DMGL_NO_OPTS, collect, output))
        return true;
    output->text.size = 0;
    return cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, collect, output);
}

const char *name_bare(struct string_pool *pool, const char *linkage_name)
{
    size_t length = strnlen(linkage_name, MANGLED_LENGTH_MAX + 1);
    if (length == 0 || length > MANGLED_LENGTH_MAX)
        return name_bounded(pool, linkage_name);
    AUTO_FREE char *name = copy_string(linkage_name);
    *strchrnul(name + 1, '@') = '\0';
    drop_clone_suffixes(name);
    struct output output = {0};
    bool demangled = name_is_mangled(name) && demangle(name, &output) && output.text.size > 0;
    if (demangled)
        drop_abi_tags(buffer_text(&output.text));
    const char *bare = name_bounded(pool, demangled ? output.text.bytes : name);
    buffer_free(&output.text);
    return bare;
}

size_t name_privacy(const char *name)
{
    size_t count = 0;
    while (count < 3 && name[count] == '_')
        count++;
    return name_is_mangled(name) ? 0 : count + starts_with(name, "__GI_");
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
