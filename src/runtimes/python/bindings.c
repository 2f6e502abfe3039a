#include "runtimes/python/bindings.h"

#include "base/system.h"

#include <ctype.h>
#include <stdlib.h>

/* A scope is its length, its name and an underscore. Gives the name, or NULL. */
static const char *scope_at(const char *text, size_t *length)
{
    char *name;
    *length = isdigit((unsigned char)*text) ? strtoul(text, &name, 10) : 0;
    bool is_inside = *length && strnlen(name, *length) == *length;
    return is_inside && name[*length] == '_' && name[*length + 1] ? name : NULL;
}

/*
 * A `def` has a serial number before its name, so "3get_item" looks like a scope too. A scope is
 * followed by such a number, except for the body of its first function.
 */
static bool is_scope_of_def(const char *scope, size_t length, bool is_wrapper)
{
    const char *rest = scope + length + 1;
    size_t digits = strspn(rest, "0123456789");
    if (isupper((unsigned char)scope[strspn(scope, "_")]))
        return digits || !is_wrapper;
    /* But not as in "sum_2d". */
    return (digits && strlen(rest + digits) > 1) || starts_with(rest, "__");
}

char *cython_name_of(const char *symbol, const char *module)
{
    /* A `def` has a wrapper that parses its arguments, and a body. A `cdef` has only a body. */
    bool is_wrapper = starts_with(symbol, "__pyx_pw_");
    bool is_def = is_wrapper || starts_with(symbol, "__pyx_pf_");
    if (!is_def && !starts_with(symbol, "__pyx_f_"))
        return NULL;
    const char *rest = strchr(symbol + strlen("__pyx_"), '_') + 1;
    CLEANUP(buffer_free) struct buffer name = {0};
    bool past_module = false;
    size_t length;
    for (const char *scope; (scope = scope_at(rest, &length)); rest = scope + length + 1) {
        if (is_def && past_module && !is_scope_of_def(scope, length, is_wrapper))
            break;
        buffer_printf(&name, "%.*s.", (int)length, scope);
        past_module |= strncmp(scope, module, length) == 0 && module[length] == '.';
    }
    if (!name.size || (is_def && !past_module))
        return NULL;
    return format_string("%s%s%s", buffer_text(&name), rest + strspn(rest, "0123456789"),
                         is_wrapper ? ".<wrapper>" : "");
}
