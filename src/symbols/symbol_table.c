#include "symbols/symbol_table.h"

#include "base/map.h"
#include "symbols/elf_symbols.h"
#include "symbols/names.h"
#include "symbols/plt.h"
#include "symbols/spans.h"
#include "symbols/vdso.h"

#include <string.h>

enum {
    ALIAS_LENGTH_MAX = 128 /* bounds the work of relating names to each other */
};

struct label {
    uint64_t start, end; /* equal if only an unwind entry can tell the end */
    const char *name;
};

struct symbol_table {
    struct string_pool *pool;
    struct arena text;
    VECTOR(const char *) names; /* linkage names, by row of `sized` and `stubs` */
    struct spans sized, stubs;
    VECTOR(struct label) labels; /* symbols without a size, sorted */
    struct map public_names;     /* from one interned name to another */
};

/* Lower is better. An IFUNC symbol is named for the function that its code merely chooses. */
static unsigned demerit(const struct elf_symbol *symbol)
{
    return (unsigned)(symbol->type == STT_GNU_IFUNC) << 8 | (symbol->type == STT_NOTYPE) << 7 |
           (unsigned)name_privacy(symbol->name) << 3 | symbol->obsolete << 2 |
           (symbol->binding == STB_LOCAL) << 1 | (symbol->binding == STB_WEAK);
}

static int compare_aliases(const struct elf_symbol *a, const struct elf_symbol *b)
{
    /* Weak against strong decides only between unrelated names: "pread", not "pread64". */
    size_t shorter =
        min_u64(strnlen(a->name, ALIAS_LENGTH_MAX), strnlen(b->name, ALIAS_LENGTH_MAX));
    bool related = strncmp(a->name, b->name, shorter) == 0;
    int order = compare_u64(demerit(a) >> related, demerit(b) >> related);
    return order ? order : name_compare_aliases(a->name, b->name);
}

/* Of those that start together, the longest comes first. */
static int compare_extents(const void *left, const void *right)
{
    const struct elf_symbol *a = left;
    const struct elf_symbol *b = right;
    return a->start != b->start ? compare_u64(a->start, b->start) : compare_u64(b->size, a->size);
}

static void add_span(struct symbol_table *table, struct spans *spans, uint64_t start, uint64_t size,
                     const char *name)
{
    uint32_t row = (uint32_t)table->names.count;
    spans_add(spans, (struct span){start, start + size, (int32_t)row, row});
    vector_push(&table->names, name);
}

/* Unrelated names are left alone: they can be different functions that the linker folded. */
static void note_public_name(struct symbol_table *table, const char *alias, const char *chosen)
{
    if (name_privacy(alias) == 0 || name_is_mangled(chosen) ||
        strnlen(alias, ALIAS_LENGTH_MAX) == ALIAS_LENGTH_MAX)
        return;
    const char *internal = name_bare(table->pool, alias);
    const char *public = name_bare(table->pool, chosen);
    if (internal != public && strstr(internal, public))
        map_insert(&table->public_names, (uintptr_t)internal)->pointer = (void *)public;
}

static void note_resolver(struct map *resolvers, struct elf_symbol *symbol)
{
    union map_value *known = map_insert(resolvers, symbol->start);
    if (!known->pointer || compare_aliases(symbol, known->pointer) < 0)
        known->pointer = symbol;
}

/* Adds symbols that have the same start and size. `next` is where the following ones start. */
static void add_aliases(struct symbol_table *table, const struct elf_symbol *aliases, size_t count,
                        uint64_t next)
{
    const struct elf_symbol *best = aliases;
    uint64_t limit = 0;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && compare_aliases(&aliases[i], best) < 0)
            best = &aliases[i];
        limit = max_u64(limit, aliases[i].limit);
    }
    if (best->type != STT_FUNC && best->type != STT_NOTYPE && best->type != STT_GNU_IFUNC)
        return; /* data among the code, which only ends the label before it */
    for (size_t i = 0; i < count; i++)
        if (&aliases[i] != best && aliases[i].type == STT_FUNC)
            note_public_name(table, aliases[i].name, best->name);
    if (best->size) {
        add_span(table, &table->sized, best->start, best->size, best->name);
        return;
    }
    uint64_t end = limit && best->type != STT_GNU_IFUNC ? min_u64(limit, next) : best->start;
    vector_push(&table->labels, (struct label){best->start, end, best->name});
}

static void add_symbols(struct symbol_table *table, const struct elf_symbols *symbols)
{
    const struct elf_symbol *all = symbols->list.items;
    size_t count = symbols->list.count;
    for (size_t first = 0, next = 0; first < count; first = next) {
        while (next < count && compare_extents(&all[first], &all[next]) == 0)
            next++;
        add_aliases(table, &all[first], next - first, next < count ? all[next].start : UINT64_MAX);
    }
    spans_flatten(&table->sized);
}

static void add_stubs(struct symbol_table *table, Elf *binary, const struct elf_symbols *symbols)
{
    CLEANUP(map_free) struct map resolvers = {0};
    vector_for_each (symbol, &symbols->list)
        if (symbol->type == STT_GNU_IFUNC)
            note_resolver(&resolvers, symbol);
    CLEANUP(plt_free) struct plt plt = {0};
    plt_read(&plt, binary);
    vector_for_each (stub, &plt.stubs) {
        const struct elf_symbol *resolver = map_pointer(&resolvers, stub->resolver);
        if (stub->callee)
            add_span(table, &table->stubs, stub->start, stub->size,
                     string_pool_add(table->pool, stub->callee, MANGLED_LENGTH_MAX));
        else if (resolver)
            add_span(table, &table->stubs, stub->start, stub->size, resolver->name);
    }
    spans_flatten(&table->stubs);
}

struct symbol_table *symbol_table_new(const char *path, Elf *binary, Elf *debug_file,
                                      struct string_pool *pool)
{
    struct symbol_table *table = allocate(1, sizeof *table);
    table->pool = pool;
    CLEANUP(elf_symbols_free) struct elf_symbols symbols = {0};
    if (debug_file)
        elf_symbols_read(&symbols, debug_file);
    if (binary)
        elf_symbols_read(&symbols, binary);
    if (binary && !symbols.has_symtab)
        elf_symbols_read_mini_debug_info(&symbols, binary);
    if (binary && strcmp(path, VDSO_PATH) == 0)
        vdso_name_bodies(&symbols, binary);
    vector_sort(&symbols.list, compare_extents);
    add_symbols(table, &symbols);
    if (binary)
        add_stubs(table, binary, &symbols);
    table->text = symbols.names;
    symbols.names = (struct arena){0};
    return table;
}

void symbol_table_free(struct symbol_table *table)
{
    if (!table)
        return;
    arena_free(&table->text);
    vector_free(&table->names);
    spans_free(&table->sized);
    spans_free(&table->stubs);
    vector_free(&table->labels);
    map_free(&table->public_names);
    free(table);
}

static const struct label *label_up_to(const struct symbol_table *table, uint64_t address)
{
    size_t count = vector_count_up_to(&table->labels, start, address);
    const struct label *label = count ? &table->labels.items[count - 1] : NULL;
    /* One inside a function marks a place there, and says nothing of what follows the function. */
    return label && !spans_find(&table->sized, label->start) ? label : NULL;
}

static const struct label *find_label(const struct symbol_table *table, uint64_t address,
                                      uint64_t unwind_start)
{
    const struct label *label = label_up_to(table, unwind_start);
    if (label && label->start == unwind_start)
        return label;
    label = label_up_to(table, address);
    return label && address < label->end && unwind_start <= label->start ? label : NULL;
}

const char *symbol_table_look_up(const struct symbol_table *table, uint64_t address,
                                 uint64_t unwind_start)
{
    const struct span *span = spans_find(&table->stubs, address);
    if (span) {
        AUTO_FREE char *name =
            format_string("%s@plt", name_bare(table->pool, table->names.items[span->row]));
        return string_pool_intern(table->pool, name);
    }
    span = spans_find(&table->sized, address);
    if (span)
        return name_bare(table->pool, table->names.items[span->row]);
    const struct label *label = find_label(table, address, unwind_start);
    return label ? name_bare(table->pool, label->name) : NULL;
}

bool symbol_table_is_in_part(const struct symbol_table *table, uint64_t address)
{
    const struct span *span = spans_find(&table->sized, address);
    return span && strstr(table->names.items[span->row], ".part.");
}

const char *symbol_table_public_name(const struct symbol_table *table, const char *name)
{
    const char *public = map_pointer(&table->public_names, (uintptr_t)name);
    return public ? public : name;
}
