#include "symbols/elf/symbol_table.h"

#include "base/hash.h"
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

/* A row that has a private name among others. */
struct private_alias {
    uint64_t stem; /* a hash */
    size_t row;
};

/* Different functions that have the same code. */
struct folded_code {
    size_t count;
    const char *names[2]; /* the linkage names of two of them */
};

/*
 * Symbols with the same start and size are aliases, and their row is the position of the first.
 * Few rows are ever asked for, so names are looked at only then.
 */
struct symbol_table {
    struct string_pool *pool;
    struct elf_symbols symbols; /* sorted; their arena also holds what the maps point to */
    text_list stub_names;
    struct spans sized, stubs;
    VECTOR(struct label) labels; /* symbols without a size, sorted */

    struct map chosen;   /* the best of several aliases, by row */
    struct map folded;   /* of struct folded_code, by a row that has been chosen for */
    struct map parts;    /* of struct name_parts, by the address of a linkage name */
    struct map variants; /* by row */
    struct local_names local_names;
    VECTOR(struct private_alias) private_aliases; /* sorted */
    bool has_private_aliases;
    struct map public_names; /* from one interned name to another */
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

static int compare_names(const void *left, const void *right)
{
    return strncmp(((const struct elf_symbol *)left)->name,
                   ((const struct elf_symbol *)right)->name, ALIAS_LENGTH_MAX);
}

static size_t next_row(const struct symbol_table *table, size_t row)
{
    const struct elf_symbol *all = table->symbols.list.items;
    size_t next = row + 1;
    while (next < table->symbols.list.count && compare_extents(&all[row], &all[next]) == 0)
        next++;
    return next;
}

static bool is_code(const struct elf_symbol *symbol)
{
    return symbol->type == STT_FUNC || symbol->type == STT_NOTYPE || symbol->type == STT_GNU_IFUNC;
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

static void note_folded_code(struct symbol_table *table, size_t row, size_t count,
                             const struct elf_symbol *best)
{
    const struct elf_symbol *aliases = &table->symbols.list.items[row];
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
        map_insert(&table->folded, row)->pointer =
            arena_copy(&table->symbols.names, &code, sizeof code);
}

/* The alias that names a row's code. */
static const struct elf_symbol *chosen_in(struct symbol_table *table, size_t row)
{
    struct elf_symbol *aliases = &table->symbols.list.items[row];
    struct elf_symbol *best = map_pointer(&table->chosen, row);
    size_t count = best ? 0 : next_row(table, row) - row;
    if (count <= 1)
        return best ?: aliases;
    qsort(aliases, count, sizeof *aliases, compare_names);
    best = aliases;
    for (size_t i = 1; i < count; i++)
        if (compare_aliases(&aliases[i], best) < 0)
            best = &aliases[i];
    note_folded_code(table, row, count, best);
    return map_insert(&table->chosen, row)->pointer = best;
}

static void note_resolver(struct map *resolvers, struct elf_symbol *symbol)
{
    union map_value *known = map_insert(resolvers, symbol->start);
    if (!known->pointer || compare_aliases(symbol, known->pointer) < 0)
        known->pointer = symbol;
}

static void add_row(struct symbol_table *table, size_t row, size_t next)
{
    const struct elf_symbol *all = table->symbols.list.items;
    bool is_plain = all[row].size;
    uint64_t limit = 0;
    for (size_t i = row; i < next; i++) {
        is_plain &= all[i].type == STT_FUNC;
        limit = max_u64(limit, all[i].limit);
    }
    /* Of plain functions, any alias tells what is needed here. */
    const struct elf_symbol *best = is_plain ? &all[row] : chosen_in(table, row);
    if (!is_code(best))
        return; /* data among the code, which only ends the label before it */
    if (best->size) {
        spans_add(&table->sized, (struct span){best->start, best->start + best->size, (int32_t)row,
                                               (uint32_t)row});
        return;
    }
    uint64_t following = next < table->symbols.list.count ? all[next].start : UINT64_MAX;
    uint64_t end = limit && best->type != STT_GNU_IFUNC ? min_u64(limit, following) : best->start;
    vector_push(&table->labels, (struct label){best->start, end, best->name});
}

static void add_rows(struct symbol_table *table)
{
    vector_sort_by_then(&table->symbols.list, start, compare_extents);
    vector_reserve(&table->sized.list, table->symbols.list.count);
    for (size_t row = 0, next; row < table->symbols.list.count; row = next) {
        next = next_row(table, row);
        add_row(table, row, next);
    }
    spans_flatten(&table->sized);
}

static void add_stubs(struct symbol_table *table, Elf *binary)
{
    CLEANUP(map_free) struct map resolvers = {0};
    vector_for_each (symbol, &table->symbols.list)
        if (symbol->type == STT_GNU_IFUNC)
            note_resolver(&resolvers, symbol);
    CLEANUP(elf_symbols_free) struct elf_symbols stubs = {0};
    plt_read(&stubs, binary, &resolvers);
    vector_for_each (stub, &stubs.list) {
        uint32_t row = (uint32_t)table->stub_names.count;
        spans_add(&table->stubs,
                  (struct span){stub->start, stub->start + stub->size, (int32_t)row, row});
        vector_push(&table->stub_names,
                    string_pool_add(table->pool, stub->name, MANGLED_LENGTH_MAX));
    }
    spans_flatten(&table->stubs);
}

struct symbol_table *symbol_table_new(const char *path, Elf *binary, Elf *debug_file,
                                      struct string_pool *pool)
{
    struct symbol_table *table = allocate(1, sizeof *table);
    table->pool = pool;
    struct elf_symbols *symbols = &table->symbols;
    if (debug_file)
        elf_symbols_read(symbols, debug_file);
    if (binary)
        elf_symbols_read(symbols, binary);
    if (binary && !symbols->has_symtab)
        elf_symbols_read_mini_debug_info(symbols, binary);
    if (binary && strcmp(path, VDSO_PATH) == 0)
        elf_symbols_add_vdso_bodies(symbols, binary);
    add_rows(table);
    if (binary)
        add_stubs(table, binary);
    return table;
}

void symbol_table_free(struct symbol_table *table)
{
    if (!table)
        return;
    elf_symbols_free(&table->symbols);
    vector_free(&table->stub_names);
    spans_free(&table->sized);
    spans_free(&table->stubs);
    vector_free(&table->labels);
    map_free(&table->chosen);
    map_free(&table->folded);
    map_free(&table->parts);
    map_free(&table->variants);
    vector_free(&table->local_names.by_stem);
    vector_free(&table->private_aliases);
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
        known->pointer = arena_copy(&table->symbols.names, &parts, sizeof parts);
    }
    return *(const struct name_parts *)known->pointer;
}

struct name_parts symbol_table_look_up(struct symbol_table *table, uint64_t address,
                                       uint64_t unwind_start)
{
    const struct span *span = spans_find(&table->stubs, address);
    if (span)
        return name_of_stub(table->pool, parts_of(table, table->stub_names.items[span->row]));
    span = spans_find(&table->sized, address);
    if (span)
        return parts_of(table, chosen_in(table, span->row)->name);
    const struct label *label = find_label(table, address, unwind_start);
    return label ? parts_of(table, label->name) : name_alone(NULL);
}

struct symbol_extent symbol_table_extent(struct symbol_table *table, uint64_t address)
{
    const struct span *span = spans_find(&table->stubs, address);
    if (span)
        return (struct symbol_extent){symbol_table_look_up(table, address, 0).bare, span->start,
                                      span->end,
                                      strstr(table->stub_names.items[span->row], ".cold")};
    span = spans_find(&table->sized, address);
    if (span) {
        const struct elf_symbol *symbol = chosen_in(table, span->row);
        return (struct symbol_extent){parts_of(table, symbol->name).bare, symbol->start,
                                      symbol->start + symbol->size, strstr(symbol->name, ".cold")};
    }
    const struct label *label = label_up_to(table, address);
    if (label && address < label->end)
        return (struct symbol_extent){parts_of(table, label->name).bare, label->start, label->end,
                                      false};
    return (struct symbol_extent){0};
}

static const struct elf_symbol *function_in_row(void *table, size_t row)
{
    const struct elf_symbol *symbol = chosen_in(table, row);
    return is_code(symbol) ? symbol : NULL;
}

static void index_local_names(struct symbol_table *table)
{
    enum {
        AHEAD = 8 /* names lie in another order than their code */
    };
    const struct elf_symbol *all = table->symbols.list.items;
    size_t count = table->symbols.list.count;
    for (size_t i = 0, row = 0; i < count; i++) {
        __builtin_prefetch(all[min_u64(i + AHEAD, count - 1)].name);
        row = compare_extents(&all[row], &all[i]) ? i : row;
        if (all[i].size)
            local_names_add(&table->local_names, &all[i], row);
    }
    local_names_finish(&table->local_names, function_in_row, table);
}

const char *symbol_table_variant(struct symbol_table *table, uint64_t address)
{
    const struct span *span = spans_find(&table->sized, address);
    const struct elf_symbol *symbol = span ? chosen_in(table, span->row) : NULL;
    if (!symbol || !local_names_may_clash(symbol))
        return "";
    if (!table->local_names.by_stem.count)
        index_local_names(table);
    union map_value *known = map_insert(&table->variants, span->row);
    if (!known->pointer)
        known->pointer = (void *)local_names_variant(&table->local_names, symbol, table->pool);
    return known->pointer;
}

const char *symbol_table_shared_name(struct symbol_table *table, uint64_t address, const char *name)
{
    const struct span *span = spans_find(&table->sized, address);
    const struct folded_code *code =
        span && chosen_in(table, span->row) ? map_pointer(&table->folded, span->row) : NULL;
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

bool symbol_table_is_in_part(struct symbol_table *table, uint64_t address)
{
    const struct span *span = spans_find(&table->sized, address);
    return span && strstr(chosen_in(table, span->row)->name, ".part.");
}

static bool is_private_alias(const struct elf_symbol *symbol)
{
    return symbol->type == STT_FUNC && name_privacy(symbol->name) &&
           strnlen(symbol->name, ALIAS_LENGTH_MAX) < ALIAS_LENGTH_MAX;
}

static void list_private_aliases(struct symbol_table *table)
{
    const struct elf_symbol *all = table->symbols.list.items;
    for (size_t row = 0, next; row < table->symbols.list.count; row = next) {
        next = next_row(table, row);
        for (size_t i = row; next - row > 1 && i < next; i++)
            if (is_private_alias(&all[i]))
                vector_push(&table->private_aliases,
                            (struct private_alias){
                                hash_bytes(all[i].name, name_stem_length(all[i].name)), row});
    }
    vector_sort_by(&table->private_aliases, stem);
    table->has_private_aliases = true;
}

/* Unrelated names are left alone: they can be different functions that the linker folded. */
static const char *find_public_name(struct symbol_table *table, const char *name)
{
    uint64_t stem = hash_bytes(name, strlen(name));
    const struct private_alias *aliases = table->private_aliases.items;
    for (size_t after = vector_count_up_to(&table->private_aliases, stem, stem);
         after && aliases[after - 1].stem == stem; after--) {
        const struct elf_symbol *best = chosen_in(table, aliases[after - 1].row);
        const char *public =
            is_code(best) && !name_is_mangled(best->name) ? parts_of(table, best->name).bare : name;
        if (public != name && strstr(name, public))
            return public;
    }
    return name;
}

const char *symbol_table_public_name(struct symbol_table *table, const char *name)
{
    if (!name || !name_privacy(name))
        return name;
    if (!table->has_private_aliases)
        list_private_aliases(table);
    union map_value *known = map_insert(&table->public_names, (uintptr_t)name);
    return known->pointer = known->pointer ?: (void *)find_public_name(table, name);
}
