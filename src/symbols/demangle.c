#include "symbols/demangle.h"

#include "base/system.h"
#include "symbols/names.h"

#include <setjmp.h>

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* Fedora and RHEL */
#endif

#define HAVE_DECL_BASENAME 1

/* Its own limit refuses all names over 1,024 bytes, which template libraries exceed. */
#define CPP_OPTIONS DMGL_NO_RECURSE_LIMIT

enum {
    COMPONENTS_MAX = 50000
};

struct output {
    struct buffer text;
    size_t limit;
    jmp_buf full;
};

struct component_count {
    uintptr_t first, end; /* the memory of the components */
    size_t count;
};

static bool has_operands(enum demangle_component_type type)
{
    switch (type) {
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_CTOR:
    case DEMANGLE_COMPONENT_DTOR:
        return false;
    default:
        return true;
    }
}

static void count_components(struct component_count *counted,
                             const struct demangle_component *component)
{
    /* A kind that we do not know can hold something else where the operands would be. */
    while ((uintptr_t)component >= counted->first && (uintptr_t)component < counted->end &&
           ++counted->count < COMPONENTS_MAX && has_operands(component->type)) {
        if (component->type == DEMANGLE_COMPONENT_LAMBDA ||
            component->type == DEMANGLE_COMPONENT_DEFAULT_ARG) {
            component = component->u.s_unary_num.sub;
        } else {
            count_components(counted, component->u.s_binary.left);
            component = component->u.s_binary.right;
        }
    }
}

/* To expand a pack, the demangler searches all of its pattern, and prints nothing meanwhile. */
static bool may_explode_silently(const char *name)
{
    if (!strstr(name, "Dp") && !strstr(name, "sp") && !strstr(name, "sZ"))
        return false;
    AUTO_FREE void *memory = NULL;
    const struct demangle_component *root =
        cplus_demangle_v3_components(name, CPP_OPTIONS, &memory);
    if (!root)
        return true;
    struct component_count counted = {.first = (uintptr_t)memory,
                                      .end = (uintptr_t)memory + 2 * strlen(name) * sizeof *root};
    count_components(&counted, root);
    return counted.count >= COMPONENTS_MAX;
}

/* A short name can expand without limit, and a jump is the only way to stop the demangler. */
static void collect(const char *piece, size_t size, void *context)
{
    struct output *output = context;
    buffer_add(&output->text, piece, size);
    if (output->text.size <= output->limit)
        return;
    buffer_add_string(&output->text, "...");
    longjmp(output->full, 1);
}

static bool run_demanglers(const char *name, int options, struct output *output)
{
    if (setjmp(output->full))
        return true;
    /* Rust goes first, because its legacy names are also valid as C++. */
    if (rust_demangle_callback(name, DMGL_NO_OPTS, collect, output))
        return true;
    output->text.size = 0;
    return !may_explode_silently(name) &&
           cplus_demangle_v3_callback(name, CPP_OPTIONS | options, collect, output);
}

static char *demangle_with(const char *name, int options, size_t wanted_length)
{
    /* With room for the tags that are dropped afterwards. */
    struct output output = {.limit = 2 * wanted_length};
    if (!run_demanglers(name, options, &output) || output.text.size == 0) {
        buffer_free(&output.text);
        return NULL;
    }
    char *text = buffer_text(&output.text);
    name_drop_abi_tags(text);
    return text;
}

static char *start_of_arguments(char *name)
{
    return last_parentheses(name) ?: name + strlen(name);
}

char *demangle(const char *name, size_t wanted_length)
{
    char *text = demangle_with(name, 0, wanted_length);
    /* The demangler always prints those of the function that a thunk leads to. */
    if (text &&
        (starts_with(name, "_ZTh") || starts_with(name, "_ZTv") || starts_with(name, "_ZTc")))
        *start_of_arguments(text) = '\0';
    return text;
}

char *demangle_parameters(const char *name, const char *bare, size_t wanted_length)
{
    AUTO_FREE char *text =
        demangle_with(name, DMGL_PARAMS | DMGL_RET_DROP, strlen(bare) + wanted_length);
    if (!text)
        return NULL;
    return copy_string(starts_with(text, bare) ? text + strlen(bare) : start_of_arguments(text));
}
