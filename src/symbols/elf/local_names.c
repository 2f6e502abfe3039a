#include "symbols/elf/local_names.h"

#include "base/hash.h"
#include "base/system.h"
#include "symbols/names.h"

#include <elf.h>
#include <inttypes.h>

enum {
    NAMESAKES_MAX = 1024, /* bounds the work for one symbol */
    KEY_SHIFT = 31,       /* a part of a hash is sorted in half the time */
};

struct local_name {
    uint64_t key; /* of the stem */
    size_t row;
};

/* The symbols of one stem. */
typedef VECTOR(const struct elf_symbol *) symbol_list;

static uint64_t stem_of(const struct elf_symbol *symbol)
{
    return hash_bytes(symbol->name, name_stem_length(symbol->name));
}

/* Link-time optimization renames the static functions that it brings together. 0 for others. */
static uint64_t link_time_number(const struct elf_symbol *symbol)
{
    static const char *const marks[] = {".lto_priv.", ".__uniq.", ".llvm."};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const char *mark = memmem(symbol->name, strnlen(symbol->name, MANGLED_LENGTH_MAX), marks[i],
                                  strlen(marks[i]));
        if (mark)
            return hash_bytes(mark, strlen(marks[i]) + strcspn(mark + strlen(marks[i]), ".")) | 1;
    }
    return 0;
}

static bool is_clone(const struct elf_symbol *symbol)
{
    return symbol->name[name_stem_length(symbol->name)] == '.';
}

/* The symbol that stands for the function which `symbol` is a part of. */
static const struct elf_symbol *head_of(const symbol_list *run, const struct elf_symbol *symbol)
{
    if (symbol->binding == STB_LOCAL && !is_clone(symbol))
        return symbol;
    uint64_t number = link_time_number(symbol);
    const struct elf_symbol *global = NULL;
    const struct elf_symbol *first_clone = NULL;
    vector_for_each (other, run) {
        const struct elf_symbol *candidate = *other;
        if (link_time_number(candidate) != number)
            continue;
        bool in_unit = candidate->unit == symbol->unit;
        if (number || (in_unit && symbol->unit && !is_clone(candidate)))
            return candidate;
        if (!global && !is_clone(candidate) &&
            (candidate->binding != STB_LOCAL || (!candidate->unit && is_clone(symbol))))
            global = candidate;
        if (!first_clone && in_unit)
            first_clone = candidate;
    }
    return global ?: first_clone ?: symbol;
}

bool local_names_may_clash(const struct elf_symbol *symbol)
{
    return symbol->binding == STB_LOCAL || link_time_number(symbol);
}

void local_names_add(struct local_names *index, const struct elf_symbol *symbol, size_t row)
{
    struct local_name name = {stem_of(symbol) >> KEY_SHIFT, row};
    const struct local_name *last = index->by_stem.count ? vector_last(&index->by_stem) : NULL;
    if (!last || last->key != name.key || last->row != row)
        vector_push(&index->by_stem, name);
}

void local_names_finish(struct local_names *index, symbol_of_row *symbol_of, void *table)
{
    vector_sort_by(&index->by_stem, key);
    index->symbol_of = symbol_of;
    index->table = table;
}

/* False if there are too many. */
static bool find_run(const struct local_names *index, uint64_t stem, symbol_list *run)
{
    uint64_t key = stem >> KEY_SHIFT;
    size_t first = key ? vector_count_up_to(&index->by_stem, key, key - 1) : 0;
    size_t end = vector_count_up_to(&index->by_stem, key, key);
    if (end - first > NAMESAKES_MAX)
        return false;
    for (size_t i = first; i < end; i++) {
        const struct elf_symbol *other =
            index->symbol_of(index->table, index->by_stem.items[i].row);
        if (other && stem_of(other) == stem)
            vector_push(run, other);
    }
    return true;
}

const char *local_names_variant(const struct local_names *index, const struct elf_symbol *symbol,
                                struct string_pool *pool)
{
    AUTO_FREE symbol_list run = {0};
    bool is_too_long = !find_run(index, stem_of(symbol), &run);
    const struct elf_symbol *head = is_too_long ? symbol : head_of(&run, symbol);
    bool has_namesake = is_too_long;
    bool unit_tells = head->unit && !is_too_long;
    vector_for_each (other, &run) {
        const char *unit_name = (*other)->unit_name;
        bool shares_unit_name = head->unit && unit_name && strcmp(unit_name, head->unit_name) == 0;
        if ((has_namesake && !(unit_tells && shares_unit_name)) || head_of(&run, *other) == head)
            continue;
        has_namesake = true;
        unit_tells &= !shares_unit_name;
    }
    if (!has_namesake || !local_names_may_clash(head))
        return "";
    AUTO_FREE char *variant = unit_tells ? format_string(" (%s)", base_name(head->unit_name))
                                         : format_string(" (0x%" PRIx64 ")", head->start);
    return name_bounded(pool, variant);
}
