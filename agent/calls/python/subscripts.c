#include "calls/python/subscripts.h"

#include <dlfcn.h>

#define METHOD "__getitem__"

enum {
    SLOT_OF_BASE = 48
};

struct function_3_11 {
    ssize_t references;
    object *type;
    void *others[14];
    uint32_t version;
};

static struct {
    object *function_type, *type_type, *object_type;
    object *(*intern)(const char *text);
    object *(*look_up)(object *type, object *name);
    object *(*slot_of)(object *type, int slot);
    object *(*item_named)(object *dictionary, const char *name);
    ssize_t (*size_of_list)(object *list);
    object *(*item_of_list)(object *list, ssize_t index);
} api;

/* The interpreter counts up from 1, and no two functions may have the same. */
static uint32_t next_version = UINT32_MAX;

static bool find_api(void)
{
    return (api.type_type = dlsym(RTLD_DEFAULT, "PyType_Type")) &&
           (api.object_type = dlsym(RTLD_DEFAULT, "PyBaseObject_Type")) &&
           (api.intern = dlsym(RTLD_DEFAULT, "PyUnicode_InternFromString")) &&
           (api.look_up = dlsym(RTLD_DEFAULT, "_PyType_Lookup")) &&
           (api.slot_of = dlsym(RTLD_DEFAULT, "PyType_GetSlot")) &&
           (api.item_named = dlsym(RTLD_DEFAULT, "PyDict_GetItemString")) &&
           (api.size_of_list = dlsym(RTLD_DEFAULT, "PyList_Size")) &&
           (api.item_of_list = dlsym(RTLD_DEFAULT, "PyList_GetItem")) &&
           (api.function_type = dlsym(RTLD_DEFAULT, "PyFunction_Type"));
}

/* With a version of 0, a function gets a new one when it is next specialized. */
static void set_mark(object *value, bool is_marked)
{
    struct function_3_11 *function = (void *)value;
    if (function && function->type == api.function_type &&
        (function->version > INT32_MAX) != is_marked && next_version > INT32_MAX)
        function->version = is_marked ? next_version-- : 0;
}

/* It comes to a class with several bases only by the first, and runs no code of the program's. */
static void mark_classes(object *type, object *name, bool is_marked)
{
    set_mark(api.look_up(type, name), is_marked);
    object *subclasses = python.call_method(api.type_type, "__subclasses__", "O", type);
    for (ssize_t i = subclasses ? api.size_of_list(subclasses) : 0; i-- > 0;)
        if (api.slot_of(api.item_of_list(subclasses, i), SLOT_OF_BASE) == type)
            mark_classes(api.item_of_list(subclasses, i), name, is_marked);
    python.release(subclasses);
    python.clear_error();
}

void subscripts_mark_all(bool is_marked)
{
    object *name = api.function_type || find_api() ? api.intern(METHOD) : NULL;
    if (name)
        mark_classes(api.object_type, name, is_marked);
    python.release(name);
}

void subscripts_mark_in(object *namespace)
{
    if (namespace && api.function_type)
        set_mark(api.item_named(namespace, METHOD), true);
}

void subscripts_mark(object *function)
{
    set_mark(function, true);
}
