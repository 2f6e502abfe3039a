#include "formats/callgrind/names.h"

#include "base/hash.h"
#include "formats/callgrind/callgrind.h"
#include "resolve/offline/foreign_code.h"
#include "resolve/offline/reserved_names.h"
#include "runtimes/runtime.h"
#include "symbols/printed_names.h"

#define DIGITS "0123456789"

void callgrind_names_free(struct callgrind_names *names)
{
    for (size_t i = 0; i < COUNT_OF(names->by_number); i++)
        map_free(&names->by_number[i]);
    map_free_with_values(&names->functions);
}

const char *callgrind_name(struct callgrind_names *names, enum name_kind kind, const char *text)
{
    text += strspn(text, " \t");
    size_t digits = *text == '(' ? strspn(text + 1, DIGITS) : 0;
    union map_value *known = NULL;
    if (digits && text[1 + digits] == ')') {
        known = map_insert(&names->by_number[kind], strtoull(text + 1, NULL, 10));
        text += digits + 2;
        text += strspn(text, " \t");
        if (!*text)
            return known->pointer;
    }
    bool is_unknown = kind != NAME_OF_FUNCTION && strcmp(text, CALLGRIND_UNKNOWN) == 0;
    const char *name = string_pool_intern(names->profile->strings, is_unknown ? "" : text);
    if (known)
        known->pointer = (void *)name;
    return name;
}

static bool cut_recursion_level(char *name)
{
    char *mark = strrchr(name, '\'');
    bool has_level = mark && mark > name && mark[1] && !mark[1 + strspn(mark + 1, DIGITS)];
    if (has_level)
        *mark = '\0';
    return has_level;
}

/* A clone or a version is a function with calls of its own, so it keeps its suffix. */
static bool needs_tidying(const char *name)
{
    return (name_is_mangled(name) || strchr(name, '(') || strstr(name, "::h")) &&
           !strstr(name, "[clone ") && !strstr(name, ")'");
}

static function_id add_function(struct callgrind_names *names, const char *object, const char *file,
                                const char *name)
{
    struct profile *profile = names->profile;
    struct function function = {
        .kind = strcmp(object, CALLGRIND_PYTHON) == 0 ? CODE_PYTHON : source_file_kind(file),
        .name = name_bounded(profile->strings, *name ? name : CALLGRIND_UNKNOWN),
        .file = file,
    };
    if (function.kind == CODE_NATIVE)
        function.kind = foreign_code_kind(object, 0);
    recognize_synthetic(&function);
    if (!code_is_interpreted(function.kind) && !function.synthetic)
        function.module = profile_add_module(profile, object, NULL);
    if (names->are_ours || function.kind != CODE_NATIVE || runtime_of_source_file(file))
        return profile_add_function(profile, &function);
    if (needs_tidying(name))
        function_set_name(&function, printed_name_parts(profile->strings, name));
    return runtimes_add_function(profile, function, 0, (struct native_context){0});
}

struct named_function callgrind_function(struct callgrind_names *names, const char *object,
                                         const char *file, const char *name)
{
    uint64_t key =
        hash_mix(hash_mix(hash_mix(0, (uintptr_t)object), (uintptr_t)file), (uintptr_t)name);
    struct named_function *function = map_find_or_add(&names->functions, key, sizeof *function);
    if (function->id || (names->are_ours && strcmp(name, CALLGRIND_ROOT) == 0))
        return *function;
    AUTO_FREE char *bare = copy_string(name);
    function->is_recursion = !names->are_ours && cut_recursion_level(bare);
    function->id = add_function(names, object, file, bare);
    function->frame = frame_at_line(names->profile, function->id, NULL, 0);
    return *function;
}
