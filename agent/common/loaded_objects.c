#include "common/loaded_objects.h"

#include <dlfcn.h>

/* musl has none. */
#pragma weak _r_debug

enum {
    VERSION_IS_HIDDEN = 0x8000
};

/* musl's handles are link maps. */
const struct link_map *first_link_map(void)
{
    return &_r_debug ? _r_debug.r_map : dlopen(NULL, RTLD_LAZY);
}

uintptr_t dynamic_value(struct loaded_object object, long tag)
{
    for (const ElfW(Dyn) *entry = object.dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* glibc adds the base to most of these in place, and musl to none. */
const void *dynamic_address(struct loaded_object object, long tag)
{
    uintptr_t value = dynamic_value(object, tag);
    return (void *)(value && value < object.base ? value + object.base : value);
}

struct search {
    const ElfW(Sym) * symbols;
    const char *strings, *name;
    const uint16_t *versions;
};

/* Without strcmp(), which a sanitizer that has yet to start may stand in front of. */
static bool is_wanted(const struct search *search, uint32_t index)
{
    const char *name = search->strings + search->symbols[index].st_name;
    size_t same = 0;
    while (name[same] && name[same] == search->name[same])
        same++;
    return name[same] == search->name[same] && search->symbols[index].st_shndx != SHN_UNDEF &&
           !(search->versions && search->versions[index] & VERSION_IS_HIDDEN);
}

/* The table has four words, a Bloom filter, the buckets, and a hash for each exported symbol. */
static uint32_t search_gnu_table(const struct search *search, const uint32_t *table)
{
    uint32_t hash = 5381;
    for (const char *next = search->name; *next; next++)
        hash = hash * 33 + (uint8_t)*next;
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(uintptr_t) / sizeof *table);
    const uint32_t *hashes = buckets + table[0];
    for (uint32_t index = table[0] ? buckets[hash % table[0]] : 0; index; index++) {
        uint32_t other = hashes[index - table[1]];
        if ((other | 1) == (hash | 1) && is_wanted(search, index))
            return index;
        if (other & 1)
            break;
    }
    return 0;
}

const ElfW(Sym) * exported_symbol(struct loaded_object object, const char *name)
{
    struct search search = {dynamic_address(object, DT_SYMTAB), dynamic_address(object, DT_STRTAB),
                            name, dynamic_address(object, DT_VERSYM)};
    if (!search.symbols || !search.strings)
        return NULL;
    const uint32_t *table = dynamic_address(object, DT_GNU_HASH);
    if (table) {
        uint32_t index = search_gnu_table(&search, table);
        return index ? &search.symbols[index] : NULL;
    }
    /* The older table is rare, so only its count of the symbols is used. */
    table = dynamic_address(object, DT_HASH);
    for (uint32_t index = 1; table && index < table[1]; index++)
        if (is_wanted(&search, index))
            return &search.symbols[index];
    return NULL;
}

void *exported_address(struct loaded_object object, const char *name)
{
    const ElfW(Sym) *symbol = exported_symbol(object, name);
    return symbol ? (void *)(object.base + symbol->st_value) : NULL;
}
