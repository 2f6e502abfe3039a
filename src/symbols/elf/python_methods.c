#include "symbols/elf/python_methods.h"

#include "base/map.h"
#include "base/system.h"
#include "profile/namesakes.h"
#include "symbols/elf/loaded_data.h"
#include "symbols/elf/python_slots.h"
#include "symbols/elf/sections.h"

#include <inttypes.h>

enum {
    NAME_SIZE_MAX = 200,
    OBJECT_SIZE_MAX = 1 << 20,
    /* Tables can overlap, so the work on a forged file has to be bounded. */
    ENTRIES_MAX = 1 << 20,
    NAMES_KEPT = 8,
    METHOD_WORDS = 4,
    GETTER_WORDS = 5,
};

/* The names of one function. */
struct method {
    bool has_owner; /* a type or a module */
    size_t count;
    const char *names[NAMES_KEPT];
};

struct python_methods {
    struct string_pool *pool;
    struct map by_start; /* of struct method */
};

struct search {
    struct python_methods *methods;
    const struct binary *binary;
    Elf *elf;
    struct loaded_data data;
    size_t entries;
};

static uint64_t word(const struct search *search, uint64_t address, int position)
{
    return loaded_word(&search->data, address, position);
}

static bool is_in_file(const struct search *search, uint64_t address, bool as_code)
{
    vector_for_each (segment, &search->binary->segments)
        if (address - segment->address < segment->size && (segment->executable || !as_code))
            return address > FOREIGN_POINTER;
    return false;
}

static bool is_code_or_absent(const struct search *search, uint64_t address)
{
    return address <= FOREIGN_POINTER || is_in_file(search, address, true);
}

/* The name, with or without dots, that the word at an address points to; or NULL. */
static const char *name_at(const struct search *search, uint64_t address)
{
    uint64_t pointer = word(search, address, 0);
    struct cursor bytes = binary_bytes_at(search->binary, search->elf, pointer, NAME_SIZE_MAX);
    const char *name = pointer > FOREIGN_POINTER ? cursor_string(&bytes) : "";
    const char *letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";
    return *name && !name[strspn(name, letters)] ? name : NULL;
}

static void add_name(struct search *search, uint64_t function, const char *owner, const char *name)
{
    if (!is_in_file(search, function, true))
        return;
    function &= search->binary->machine == EM_ARM ? ~UINT64_C(1) : UINT64_MAX;
    struct method *method = map_find_or_add(&search->methods->by_start, function, sizeof *method);
    if (method->has_owner && !owner)
        return;
    if (owner && !method->has_owner)
        *method = (struct method){.has_owner = true};
    bool is_bare = !owner || strcmp(owner, "builtins") == 0;
    AUTO_FREE char *whole =
        is_bare ? copy_string(name) : format_string("%s%s%s", owner, *name ? "." : "", name);
    const char *kept = string_pool_intern(search->methods->pool, whole);
    if (method->count < NAMES_KEPT && *kept && !equals_any(kept, method->names, method->count))
        method->names[method->count++] = kept;
}

/* The name of a PyMethodDef, or NULL if there is none at the address. */
static const char *method_at(const struct search *search, uint64_t address)
{
    /* METH_CLASS, METH_STATIC and METH_COEXIST go with any way of passing arguments. */
    uint64_t passing = word(search, address, 2) & ~UINT64_C(0x70);
    uint64_t text = word(search, address, 3);
    bool is_known = passing == 1 || passing == 3 || passing == 4 || passing == 8 ||
                    passing == 0x80 || passing == 0x82 || passing == 0x282;
    uint64_t function = word(search, address, 1);
    return is_known && function && is_code_or_absent(search, function) &&
                   (text <= FOREIGN_POINTER || text >= search->binary->segments.items[0].address)
               ? name_at(search, address)
               : NULL;
}

static void add_methods(struct search *search, uint64_t table, const char *owner)
{
    for (; word(search, table, 0) && search->entries++ < ENTRIES_MAX;
         table += METHOD_WORDS * search->data.word_size) {
        const char *name = method_at(search, table);
        if (!name)
            return;
        add_name(search, word(search, table, 1), owner, name);
    }
}

/* A PyGetSetDef has a name, a getter and a setter. */
static void add_getters(struct search *search, uint64_t table, const char *owner)
{
    for (const char *name; search->entries++ < ENTRIES_MAX && (name = name_at(search, table));
         table += GETTER_WORDS * search->data.word_size) {
        add_name(search, word(search, table, 1), owner, name);
        add_name(search, word(search, table, 2), owner, name);
    }
}

/* Each of these takes the address of the structure's name, since object headers differ in size. */

static void try_type(struct search *search, uint64_t type)
{
    static const uint8_t functions[] = {3, 5, 6, 8, 12, 13, 14, 15, 16, 20, 21, 22, 24, 25, 34, 36};
    if (word(search, type, -1) || word(search, type, TYPE_BASIC_SIZE) > OBJECT_SIZE_MAX ||
        word(search, type, TYPE_ITEM_SIZE) > UINT8_MAX)
        return;
    for (int i = 0; i < 5; i++)
        if (word(search, type, TYPE_BASES + i))
            return;
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (!is_code_or_absent(search, word(search, type, functions[i])))
            return;
    const char *name = name_at(search, type);
    if (!name)
        return;
    add_methods(search, word(search, type, TYPE_METHODS), name);
    add_getters(search, word(search, type, TYPE_GETTERS), name);
    for (size_t i = 0; i < COUNT_OF(python_slots); i++) {
        const struct python_slot *slot = &python_slots[i];
        uint64_t table = slot->table ? word(search, type, slot->table) : type;
        add_name(search, word(search, table, slot->position), name, slot->name);
    }
}

/* A PyType_Spec has a name, three ints, and a list of numbered slots that ends with 0. */
static void try_specification(struct search *search, uint64_t specification)
{
    bool is_wide = search->data.word_size == 8;
    int32_t size = (int32_t)word(search, specification, 1);
    uint64_t flags = word(search, specification, is_wide ? 2 : 3);
    uint64_t slots = word(search, specification, is_wide ? 3 : 4);
    if (size > OBJECT_SIZE_MAX || size < -OBJECT_SIZE_MAX || flags > UINT32_MAX)
        return;
    int count = 0;
    for (uint64_t number; (number = word(search, slots, 2 * count)); count++)
        if (number > SLOT_NUMBER_MAX || count == SLOT_NUMBER_MAX)
            return;
    const char *name = count ? name_at(search, specification) : NULL;
    for (int i = 0; name && i < count && search->entries++ < ENTRIES_MAX; i++) {
        uint64_t number = word(search, slots, 2 * i);
        uint64_t value = word(search, slots, 2 * i + 1);
        if (number == SLOT_METHODS)
            add_methods(search, value, name);
        if (number == SLOT_GETTERS)
            add_getters(search, value, name);
        for (size_t known = 0; known < COUNT_OF(python_slots); known++)
            if (python_slots[known].number == number)
                add_name(search, value, name, python_slots[known].name);
    }
}

/* A PyModuleDef has four words of zeros before its name, and then a text, a size and methods. */
static void try_module(struct search *search, uint64_t module)
{
    for (int i = 1; i <= 4; i++)
        if (word(search, module, -i))
            return;
    uint64_t methods = word(search, module, 3);
    const char *name = method_at(search, methods) ? name_at(search, module) : NULL;
    if (name)
        add_methods(search, methods, name);
}

static void try_all(struct search *search, uint64_t address)
{
    /* Cython gives each function a PyMethodDef of its own, outside any table. */
    const char *lone = method_at(search, address);
    if (lone) {
        add_name(search, word(search, address, 1), NULL, lone);
        return;
    }
    try_type(search, address);
    try_specification(search, address);
    try_module(search, address);
}

/* An interpreter exports the functions that start its own modules, as an extension does. */
static bool has_modules(Elf *elf)
{
    GElf_Shdr header;
    Elf_Scn *symbols = section_of_type(elf, SHT_DYNSYM);
    struct cursor names = section_bytes(
        symbols && gelf_getshdr(symbols, &header) ? elf_getscn(elf, header.sh_link) : NULL);
    static const char *const marks[] = {"PyInit_", "PyModExport_", "Py_Initialize"};
    for (size_t i = 0; i < COUNT_OF(marks) && names.size; i++)
        if (memmem(names.bytes, names.size, marks[i], strlen(marks[i])))
            return true;
    return false;
}

struct python_methods *python_methods_new(const struct binary *binary, Elf *elf,
                                          struct string_pool *pool)
{
    if (!binary->segments.count || !has_modules(elf))
        return NULL;
    struct search search = {allocate(1, sizeof *search.methods), binary, elf,
                            loaded_data_read(binary, elf), 0};
    search.methods->pool = pool;
    unsigned size = search.data.word_size;
    vector_for_each (segment, &search.data.segments)
        for (size_t i = 0; i * size < segment->end - segment->start; i++)
            if (is_in_file(&search, segment->words[i], false))
                try_all(&search, segment->start + i * size);
    loaded_data_free(&search.data);
    if (search.methods->by_start.count)
        return search.methods;
    python_methods_free(search.methods);
    return NULL;
}

void python_methods_free(struct python_methods *methods)
{
    if (methods)
        map_free_with_values(&methods->by_start);
    free(methods);
}

struct name_parts python_methods_find(const struct python_methods *methods, uint64_t start)
{
    const struct method *method = map_pointer(&methods->by_start, start);
    /* What has many names is a general routine, and none of them. */
    if (!method || !method->count || method->count == NAMES_KEPT)
        return name_alone(NULL);
    struct name_parts parts = name_alone(method->names[0]);
    if (method->count > 1) {
        AUTO_FREE char *others = format_string("%zu others", method->count - 1);
        AUTO_FREE char *shared = format_string("%s" SHARED_CODE_MARK "%s)", parts.bare,
                                               method->count == 2 ? method->names[1] : others);
        parts.bare = string_pool_intern(methods->pool, shared);
    }
    if (!method->has_owner) {
        AUTO_FREE char *variant = format_string("#%08" PRIx64, start);
        parts.variant = string_pool_intern(methods->pool, variant);
    }
    return parts;
}
