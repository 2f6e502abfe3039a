#include "symbols/elf/symbol_table.h"

#include "base/map.h"
#include "base/system.h"
#include "process/mapped_file.h"
#include "profile/namesakes.h"
#include "symbols/elf/elf_symbols.h"
#include "symbols/elf/local_names.h"
#include "symbols/elf/plt.h"
#include "symbols/spans.h"

#include <string.h>

enum {
    ALIAS_LENGTH_MAX = 128 /* bounds the work of relating names to each other */
};

struct label {
    uint64_t start, end; /* equal if only an unwind entry can tell the end */
    const char *name;
};

/* Different functions that have the same code. */
struct folded_code {
    size_t count;
    const char *names[2]; /* the linkage names of two of them */
};

struct symbol_table {
    struct string_pool *pool;
    struct arena text;
    VECTOR(struct elf_symbol) rows; /* of `sized` and then of `stubs`, which have only a name */
    size_t sized_count;
    struct map parts;    /* of struct name_parts, by the address of a linkage name */
    struct map variants; /* by row */
    struct map folded;   /* of struct folded_code, by row */
    struct local_names local_names;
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

static int compare_symbols(const void *left, const void *right)
{
    return compare_extents(left, right)
               ?: strncmp(((const struct elf_symbol *)left)->name,
                          ((const struct elf_symbol *)right)->name, ALIAS_LENGTH_MAX);
}

/* Only the few that start together need to be compared. */
static void sort_symbols(struct elf_symbols *symbols)
{
    vector_sort_by(&symbols->list, start);
    struct elf_symbol *all = symbols->list.items;
    for (size_t first = 0, next = 0; first < symbols->list.count; first = next) {
        while (next < symbols->list.count && all[next].start == all[first].start)
            next++;
        if (next - first > 1)
            qsort(&all[first], next - first, sizeof *all, compare_symbols);
    }
}

static void add_span(struct symbol_table *table, struct spans *spans,
                     const struct elf_symbol *symbol)
{
    uint32_t row = (uint32_t)table->rows.count;
    spans_add(spans, (struct span){symbol->start, symbol->start + symbol->size, (int32_t)row, row});
    vector_push(&table->rows, *symbol);
}

/* C++ has up to three symbols for one constructor or destructor, which differ in one digit. */
static bool is_same_constructor(const char *a, const char *b)
{
    size_t same = 0;
    while (same < MANGLED_LENGTH_MAX && a[same] && a[same] == b[same])
        same++;
    /* "CI1" is an inherited constructor. */
    return same && a[same] && b[same] && strchr("CDI", a[same - 1]) && strchr("012345", a[same]) &&
           strncmp(a + same + 1, b + same + 1, MANGLED_LENGTH_MAX) == 0;
}

/*
 * Whether two symbols for one piece of code stand for two functions. The aliases that a programmer
 * makes are weak, obsolete or private, or are spelled alike, as "pread" and "pread64" are.
 */
static bool is_other_function(const struct elf_symbol *a, const struct elf_symbol *b)
{
    size_t a_length = name_stem_length(a->name);
    size_t b_length = name_stem_length(b->name);
    if (a->type != STT_FUNC || b->type != STT_FUNC || a->obsolete || b->obsolete ||
        name_is_mangled(a->name) != name_is_mangled(b->name) ||
        (a_length == b_length && memcmp(a->name, b->name, a_length) == 0))
        return false;
    if (name_is_mangled(a->name))
        return !is_same_constructor(a->name, b->name);
    if (a->binding == STB_WEAK || b->binding == STB_WEAK || name_privacy(a->name) ||
        name_privacy(b->name))
        return false;
    const char *longer = a_length > b_length ? a->name : b->name;
    const char *shorter = a_length > b_length ? b->name : a->name;
    size_t length = min_u64(a_length, b_length);
    size_t same = 0;
    while (same < length && longer[same] == shorter[same])
        same++;
    return max_u64(a_length, b_length) != length + 2 || !starts_with(longer + same, "64") ||
           memcmp(longer + same + 2, shorter + same, length - same) != 0;
}

static void note_folded_code(struct symbol_table *table, const struct elf_symbol *aliases,
                             size_t count, const struct elf_symbol *best)
{
    struct folded_code code = {.count = 1, .names = {best->name}};
    const struct elf_symbol *previous = best;
    for (const struct elf_symbol *alias = aliases; alias < aliases + count; alias++) {
        /* They are sorted, so the symbols of one function are neighbours. */
        if (alias == best || !is_other_function(alias, best) || !is_other_function(alias, previous))
            continue;
        previous = alias;
        code.names[1] = alias->name;
        code.count++;
    }
    if (code.count > 1)
        map_insert(&table->folded, table->rows.count)->pointer =
            arena_copy(&table->text, &code, sizeof code);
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
        note_folded_code(table, aliases, count, best);
        add_span(table, &table->sized, best);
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
    table->sized_count = table->rows.count;
}

static void add_stubs(struct symbol_table *table, Elf *binary, const struct elf_symbols *symbols)
{
    CLEANUP(map_free) struct map resolvers = {0};
    vector_for_each (symbol, &symbols->list)
        if (symbol->type == STT_GNU_IFUNC)
            note_resolver(&resolvers, symbol);
    CLEANUP(elf_symbols_free) struct elf_symbols stubs = {0};
    plt_read(&stubs, binary, &resolvers);
    vector_for_each (stub, &stubs.list) {
        stub->name = string_pool_add(table->pool, stub->name, MANGLED_LENGTH_MAX);
        add_span(table, &table->stubs, stub);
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
        elf_symbols_add_vdso_bodies(&symbols, binary);
    sort_symbols(&symbols);
    table->text = symbols.names;
    symbols.names = (struct arena){0};
    add_symbols(table, &symbols);
    if (binary)
        add_stubs(table, binary, &symbols);
    return table;
}

void symbol_table_free(struct symbol_table *table)
{
    if (!table)
        return;
    arena_free(&table->text);
    vector_free(&table->rows);
    map_free(&table->parts);
    map_free(&table->variants);
    map_free(&table->folded);
    vector_free(&table->local_names.by_stem);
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

/* A function has many addresses, and demangling is slow. */
static struct name_parts parts_of(struct symbol_table *table, const char *linkage_name)
{
    union map_value *known = map_insert(&table->parts, (uintptr_t)linkage_name);
    if (!known->pointer) {
        struct name_parts parts = name_parts_of(table->pool, linkage_name);
        known->pointer = arena_copy(&table->text, &parts, sizeof parts);
    }
    return *(const struct name_parts *)known->pointer;
}

struct name_parts symbol_table_look_up(struct symbol_table *table, uint64_t address,
                                       uint64_t unwind_start)
{
    const struct span *span = spans_find(&table->stubs, address);
    if (span)
        return name_of_stub(table->pool, parts_of(table, table->rows.items[span->row].name));
    span = spans_find(&table->sized, address);
    if (span)
        return parts_of(table, table->rows.items[span->row].name);
    const struct label *label = find_label(table, address, unwind_start);
    return label ? parts_of(table, label->name) : name_alone(NULL);
}

struct symbol_extent symbol_table_extent(struct symbol_table *table, uint64_t address)
{
    const struct span *span =
        spans_find(&table->stubs, address) ?: spans_find(&table->sized, address);
    const struct label *label = span ? NULL : label_up_to(table, address);
    if (label && address < label->end)
        return (struct symbol_extent){parts_of(table, label->name).bare, label->start, label->end,
                                      false};
    if (!span)
        return (struct symbol_extent){0};
    const struct elf_symbol *symbol = &table->rows.items[span->row];
    return (struct symbol_extent){symbol_table_look_up(table, address, 0).bare, symbol->start,
                                  symbol->start + symbol->size, strstr(symbol->name, ".cold")};
}

const char *symbol_table_variant(struct symbol_table *table, uint64_t address)
{
    const struct span *span = spans_find(&table->sized, address);
    if (!span)
        return "";
    union map_value *known = map_insert(&table->variants, span->row);
    if (!known->pointer)
        known->pointer =
            (void *)local_names_variant(&table->local_names, table->rows.items, table->sized_count,
                                        &table->rows.items[span->row], table->pool);
    return known->pointer;
}

const char *symbol_table_shared_name(const struct symbol_table *table, uint64_t address,
                                     const char *name)
{
    const struct span *span = table->folded.count ? spans_find(&table->sized, address) : NULL;
    const struct folded_code *code = span ? map_pointer(&table->folded, span->row) : NULL;
    if (!code)
        return name;
    const char *first = name_bare(table->pool, code->names[0]);
    const char *second = name_bare(table->pool, code->names[1]);
    bool names_other = code->count == 2 && (name == first) != (name == second);
    AUTO_FREE char *shared =
        names_other
            ? format_string("%s" SHARED_CODE_MARK "%s)", name, name == first ? second : first)
            : format_string("%s" SHARED_CODE_MARK "%zu other%s)", name, code->count - 1,
                            code->count > 2 ? "s" : "");
    return string_pool_intern(table->pool, shared);
}

bool symbol_table_is_in_part(const struct symbol_table *table, uint64_t address)
{
    const struct span *span = spans_find(&table->sized, address);
    return span && strstr(table->rows.items[span->row].name, ".part.");
}

const char *symbol_table_public_name(const struct symbol_table *table, const char *name)
{
    const char *public = map_pointer(&table->public_names, (uintptr_t)name);
    return public ? public : name;
}
