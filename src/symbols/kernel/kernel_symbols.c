#include "symbols/kernel/kernel_symbols.h"

#include "base/system.h"
#include "symbols/kernel/address_lookup.h"
#include "symbols/names.h"

#include <stdio.h>

#define READING_INTERVAL SECOND

struct kernel_symbols {
    char *path; /* NULL for the running kernel */
    struct kallsyms listed;
    struct address_lookup *lookup; /* or NULL */
    bool has_tried_lookup;
    uint64_t read_at;                        /* 0 before the first reading */
    VECTOR(struct kallsyms_entry) announced; /* sorted, and not overlapping */
    struct string_pool pool;
};

struct kernel_symbols *kernel_symbols_new(const char *path)
{
    struct kernel_symbols *symbols = allocate(1, sizeof *symbols);
    symbols->path = path ? copy_string(path) : NULL;
    return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    address_lookup_free(symbols->lookup);
    free(symbols->path);
    kallsyms_free(&symbols->listed);
    vector_free(&symbols->announced);
    string_pool_free(&symbols->pool);
    free(symbols);
}

void kernel_symbols_add(struct kernel_symbols *symbols, uint64_t start, uint64_t size,
                        const char *name, const char *module)
{
    if (start + size <= start)
        return;
    size_t count = symbols->announced.count;
    vector_reserve(&symbols->announced, count + 1);
    struct kallsyms_entry *entries = symbols->announced.items;
    size_t first = vector_count_up_to(&symbols->announced, end, start);
    size_t after = vector_count_up_to(&symbols->announced, start, start + size - 1);
    memmove(&entries[first + 1], &entries[after], (count - after) * sizeof *entries);
    entries[first] =
        (struct kallsyms_entry){start, start + size, string_pool_intern(&symbols->pool, name),
                                string_pool_intern(&symbols->pool, module)};
    symbols->announced.count = first + 1 + count - after;
}

/* The announced code that overlaps a range, or NULL. */
static const struct kallsyms_entry *find_announced(const struct kernel_symbols *symbols,
                                                   uint64_t first, uint64_t last)
{
    size_t count = vector_count_up_to(&symbols->announced, start, last);
    const struct kallsyms_entry *entry = count ? &symbols->announced.items[count - 1] : NULL;
    return entry && first < entry->end ? entry : NULL;
}

static void read_listing(struct kernel_symbols *symbols)
{
    kallsyms_free(&symbols->listed);
    kallsyms_read(&symbols->listed, symbols->path);
    symbols->read_at = clock_nanoseconds(CLOCK_MONOTONIC);
}

static bool may_be_new_code(const struct kernel_symbols *symbols, uint64_t address)
{
    const struct kallsyms *listed = &symbols->listed;
    return !symbols->path && listed->entries.count > 0 &&
           (address < listed->text_start || address >= listed->text_end) &&
           clock_nanoseconds(CLOCK_MONOTONIC) - symbols->read_at >= READING_INTERVAL;
}

static const struct kallsyms_entry *find_listed(struct kernel_symbols *symbols, uint64_t address)
{
    if (!symbols->read_at)
        read_listing(symbols);
    const struct kallsyms_entry *entry = kallsyms_find(&symbols->listed, address);
    if (!entry && may_be_new_code(symbols, address)) {
        read_listing(symbols);
        entry = kallsyms_find(&symbols->listed, address);
    }
    bool replaced = entry && find_announced(symbols, entry->start, entry->end - 1);
    return replaced ? NULL : entry;
}

static bool ask_kernel(struct kernel_symbols *symbols, uint64_t address,
                       struct kallsyms_entry *entry)
{
    if (!symbols->has_tried_lookup && !symbols->path && !kernel_addresses_hidden())
        symbols->lookup = address_lookup_new();
    symbols->has_tried_lookup = true;
    return address_lookup_ask(symbols->lookup, address, entry);
}

struct kernel_symbol kernel_symbol_of(struct string_pool *pool, const struct kallsyms_entry *entry)
{
    const char *name = entry->name;
    return (struct kernel_symbol){
        name ? name_bare(pool, name) : NULL,
        entry->module ? string_pool_intern(pool, entry->module) : KERNEL_MODULE_NAME,
        name && !name[name_stem_length(name)] ? entry->end - entry->start : 0};
}

static bool describe(struct kernel_symbols *symbols, const struct kallsyms_entry *entry,
                     struct kernel_symbol *symbol)
{
    *symbol =
        entry && entry->name ? kernel_symbol_of(&symbols->pool, entry) : (struct kernel_symbol){0};
    return symbol->name;
}

bool kernel_symbols_look_up(struct kernel_symbols *symbols, uint64_t address,
                            struct kernel_symbol *symbol)
{
    struct kallsyms_entry answer;
    const struct kallsyms_entry *entry = find_announced(symbols, address, address);
    if (!entry)
        entry = ask_kernel(symbols, address, &answer) ? &answer : find_listed(symbols, address);
    return describe(symbols, entry, symbol);
}

bool kernel_symbols_look_up_quickly(struct kernel_symbols *symbols, uint64_t address,
                                    struct kernel_symbol *symbol)
{
    const struct kallsyms *listed = &symbols->listed;
    struct kallsyms_entry answer;
    if (ask_kernel(symbols, address, &answer))
        describe(symbols, &answer, symbol);
    else if (listed->text_start <= address && address < listed->text_end)
        describe(symbols, kallsyms_find(listed, address), symbol);
    else
        return false;
    return true;
}

void kernel_symbols_forget_listing(struct kernel_symbols *symbols)
{
    symbols->read_at = 0;
}

bool kernel_addresses_hidden(void)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    if (!file)
        return true;
    /* Offsets of per-CPU data can come first, and be zero for everyone. */
    char line[1024];
    bool hidden = true;
    while (fgets(line, sizeof line, file)) {
        char *type;
        hidden = strtoull(line, &type, 16) == 0;
        if (!hidden || starts_with(type, " T ") || starts_with(type, " t "))
            break;
    }
    fclose(file);
    return hidden;
}
