#include "symbols/kernel/kernel_symbols.h"

#include "base/map.h"
#include "base/system.h"
#include "process/address_space.h"
#include "symbols/kernel/address_lookup.h"
#include "symbols/names.h"

#include <stdio.h>

#define READING_INTERVAL SECOND

struct kernel_symbols {
    char *path; /* NULL for the running kernel */
    struct kallsyms listed;
    struct address_lookup *lookup; /* or NULL */
    bool has_tried_lookup;
    uint64_t read_at;               /* 0 before the first reading */
    struct address_space announced; /* a bias has the places of the name and module in the pool */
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
    address_space_free(&symbols->announced);
    string_pool_free(&symbols->pool);
    free(symbols);
}

void kernel_symbols_add(struct kernel_symbols *symbols, uint64_t start, uint64_t size,
                        const char *name, const char *module)
{
    if (start + size <= start)
        return;
    /* What the new code overlaps is gone as a whole. */
    for (const struct region *old;
         (old = address_space_find_within(&symbols->announced, start, start + size - 1));)
        address_space_unmap(&symbols->announced, old->start, old->end);
    uint64_t names = key_of_pair(string_pool_position(&symbols->pool, name ?: ""),
                                 string_pool_position(&symbols->pool, module ?: ""));
    address_space_map(&symbols->announced, &(struct region){start, start + size, names, NULL});
}

static bool find_announced(const struct kernel_symbols *symbols, uint64_t address,
                           struct kallsyms_entry *entry)
{
    const struct region *code = address_space_find(&symbols->announced, address);
    const char *const *names = symbols->pool.strings.items;
    if (code)
        *entry = (struct kallsyms_entry){code->start, code->end, names[code->bias >> 32],
                                         names[(uint32_t)code->bias]};
    return code;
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
    bool replaced =
        entry && address_space_find_within(&symbols->announced, entry->start, entry->end - 1);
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
    bool is_known =
        find_announced(symbols, address, &answer) || ask_kernel(symbols, address, &answer);
    return describe(symbols, is_known ? &answer : find_listed(symbols, address), symbol);
}

bool kernel_symbols_look_up_quickly(struct kernel_symbols *symbols, uint64_t address,
                                    struct kernel_symbol *symbol)
{
    const struct kallsyms *listed = &symbols->listed;
    struct kallsyms_entry answer;
    /* A BPF program may have replaced the sampled one, which only the announcements tell. */
    if (ask_kernel(symbols, address, &answer) && strcmp(answer.module ?: "", BPF_MODULE_NAME) != 0)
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
