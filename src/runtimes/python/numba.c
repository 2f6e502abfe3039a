#include "runtimes/python/numba.h"

#include "base/system.h"
#include "runtimes/python/remote/containers.h"

#include <ctype.h>
#include <limits.h>

#define WRAPPER "7cpython"

enum {
    SYMBOL_SIZE_MAX = 2048
};

/* Numba writes a character that C++ does not allow in a name as "_3c". Only brackets are usual. */
static void add_part(struct buffer *name, const char *part, size_t length)
{
    buffer_add_string(name, name->size ? "." : "");
    bool is_bracketed =
        length > 6 && starts_with(part, "_3c") && starts_with(part + length - 3, "_3e");
    if (is_bracketed)
        buffer_printf(name, "<%.*s>", (int)length - 6, part + 3);
    else
        buffer_add(name, part, length);
}

/* The parts of the module and of the qualified name are mangled as the namespaces of C++ are. */
static void read_parts(const char *parts, struct buffer *name)
{
    while (isdigit((unsigned char)*parts)) {
        char *part;
        size_t length = strtoul(parts, &part, 10);
        if (strnlen(part, length) < length)
            return;
        add_part(name, part, length);
        parts = part + length;
    }
}

/* The function that a dispatcher of this name was made from, if it is a global of its module. */
static uint64_t find_function(struct python_objects *objects, const char *name)
{
    AUTO_FREE char *module = copy_string(name);
    char *dot = strrchr(module, '.');
    if (!dot)
        return 0;
    *dot = '\0';
    uint64_t dispatcher = python_attribute(objects, python_module(objects, module), dot + 1);
    uint64_t function = python_attribute(objects, dispatcher, "py_func");
    return python_kind_of(objects, function) == KIND_FUNCTION ? function : 0;
}

/* Without debug=True the compiled code does not say where it came from, but its function does. */
static void find_definition(struct python_objects *objects, struct jit_name *name)
{
    uint64_t function = objects ? find_function(objects, buffer_text(&name->name)) : 0;
    if (!function)
        return;
    uint64_t code =
        python_word(objects, function + objects->header + (objects->minor < 10 ? 0 : 4 * WORD));
    if (python_kind_of(objects, code) == KIND_CODE &&
        python_string(objects, python_word(objects, code + objects->layout.code_file), PATH_MAX,
                      &name->file) > 0)
        name->line = (uint32_t)python_number(objects, code + objects->layout.code_first_line, 4);
}

void numba_name_function(int32_t tid, struct known_interpreter known, const char *symbol,
                         struct jit_name *name)
{
    /* A function has a wrapper for calls from Python, and one for those from C. */
    const char *mangled =
        strnlen(symbol, SYMBOL_SIZE_MAX) < SYMBOL_SIZE_MAX ? strstr(symbol, "_ZN") : NULL;
    const char *parts = mangled ? mangled + strlen("_ZN") : "";
    bool is_for_python = starts_with(parts, WRAPPER);
    read_parts(parts + (is_for_python ? strlen(WRAPPER) : 0), &name->name);
    if (!name->name.size) {
        buffer_add_string(&name->name, symbol);
        return;
    }
    CLEANUP(python_objects_free_indirect)
    struct python_objects *objects = python_objects_new(tid, known);
    find_definition(objects, name);
    if (is_for_python || mangled != symbol)
        buffer_add_string(&name->name, ".<wrapper>");
}
