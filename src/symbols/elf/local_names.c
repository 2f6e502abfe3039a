#include "symbols/elf/local_names.h"

#include "base/hash.h"
#include "base/system.h"
#include "symbols/names.h"

#include <elf.h>
#include <inttypes.h>

enum {
    NAMESAKES_MAX = 1024 /* bounds the work for one symbol */
};

struct local_name {
    uint64_t stem; /* a hash */
    const struct elf_symbol *symbol;
};

/* The symbols of one stem. */
struct run {
    const struct local_name *first, *end;
};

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
static const struct elf_symbol *head_of(struct run run, const struct elf_symbol *symbol)
{
    if (symbol->binding == STB_LOCAL && !is_clone(symbol))
        return symbol;
    uint64_t number = link_time_number(symbol);
    const struct elf_symbol *global = NULL;
    const struct elf_symbol *first_clone = NULL;
    for (const struct local_name *other = run.first; other < run.end; other++) {
        const struct elf_symbol *candidate = other->symbol;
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

const char *local_names_variant(struct local_names *index, const struct elf_symbol *symbols,
                                size_t count, const struct elf_symbol *symbol,
                                struct string_pool *pool)
{
    if (symbol->binding != STB_LOCAL && !link_time_number(symbol))
        return "";
    if (!index->by_stem.count) {
        for (size_t i = 0; i < count; i++)
            vector_push(&index->by_stem, (struct local_name){stem_of(&symbols[i]), &symbols[i]});
        vector_sort_by(&index->by_stem, stem);
    }
    uint64_t stem = stem_of(symbol);
    const struct local_name *all = index->by_stem.items;
    struct run run = {all + (stem ? vector_count_up_to(&index->by_stem, stem, stem - 1) : 0),
                      all + vector_count_up_to(&index->by_stem, stem, stem)};
    bool is_too_long = run.end - run.first > NAMESAKES_MAX;
    const struct elf_symbol *head = is_too_long ? symbol : head_of(run, symbol);
    bool has_namesake = is_too_long;
    bool unit_tells = head->unit && !is_too_long;
    for (const struct local_name *other = run.first; !is_too_long && other < run.end; other++) {
        const char *unit_name = other->symbol->unit_name;
        bool shares_unit_name = head->unit && unit_name && strcmp(unit_name, head->unit_name) == 0;
        if ((has_namesake && !(unit_tells && shares_unit_name)) ||
            head_of(run, other->symbol) == head)
            continue;
        has_namesake = true;
        unit_tells &= !shares_unit_name;
    }
    if (!has_namesake || (head->binding != STB_LOCAL && !link_time_number(head)))
        return "";
    AUTO_FREE char *variant = unit_tells ? format_string(" (%s)", base_name(head->unit_name))
                                         : format_string(" (0x%" PRIx64 ")", head->start);
    return name_bounded(pool, variant);
}
