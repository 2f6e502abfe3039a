#include "runtimes/python/bindings.h"

#include "base/system.h"
#include "symbols/cython_lines.h"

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

static const struct generated_kind {
    const char *prefix, *suffix;
    bool is_def; /* it has a wrapper that parses its arguments, and a body */
} generated_kinds[] = {
    {"__pyx_pw_", ".<wrapper>", true},
    {"__pyx_pf_", "", true},
    {"__pyx_f_", "", false},
    {"__pyx_gb_", "", false}, /* the body of a generator, which Cython only numbers */
    {"__pyx_lambda_funcdef_", "", false},
    {"__pyx_getprop_", ".<wrapper>", false},
    {"__pyx_setprop_", ".<wrapper>", false},
    {"__pyx_tp_new_", ".__new__", false},
    {"__pyx_tp_dealloc_", ".<deallocation>", false},
};

char *cython_name_of(const char *symbol, const char *module)
{
    if (starts_with(symbol, "__pyx_pymod_exec_"))
        return format_string("%s.<module>", symbol + strlen("__pyx_pymod_exec_"));
    symbol = cython_without_fusion(symbol);
    const struct generated_kind *kind = generated_kinds;
    while (!starts_with(symbol, kind->prefix))
        if (++kind == generated_kinds + COUNT_OF(generated_kinds))
            return NULL;
    const char *rest = symbol + strlen(kind->prefix);
    CLEANUP(buffer_free) struct buffer name = {0};
    bool past_module = false;
    size_t length;
    for (const char *scope; (scope = scope_at(rest, &length)); rest = scope + length + 1) {
        if (kind->is_def && past_module && !is_scope_of_def(scope, length, *kind->suffix))
            break;
        buffer_printf(&name, "%.*s.", (int)length, scope);
        past_module |= strncmp(scope, module, length) == 0 && module[length] == '.';
    }
    bool is_bare_lambda = starts_with(rest, "lambda") && !name.size;
    if (is_bare_lambda)
        buffer_printf(&name, "%.*s.", (int)strcspn(module, "."), module);
    if (!name.size || (kind->is_def && !past_module))
        return NULL;
    return format_string("%s%s%s", buffer_text(&name), rest + strspn(rest, "0123456789"),
                         kind->suffix);
}
