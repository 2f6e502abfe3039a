#include "sources/probes/code/code_file.h"

#include "base/system.h"
#include "symbols/dwarf/index.h"
#include "symbols/elf/debug_file.h"
#include "symbols/elf/sections.h"
#include "symbols/names.h"

#include <dwarf.h>

enum {
    GO_FUNCTION_ALIGNMENT = 16,
    FUNCTION_SIZE_MAX = 4 << 20,
    SHORT_JUMP_REACH = 130,
};

static void read_symbols(struct code_file *file)
{
    struct elf_symbols *symbols = &file->symbols;
    CLEANUP(elf_end_indirect)
    Elf *separate = file->debug_file ? elf_open(file->debug_file->descriptor) : NULL;
    if (separate)
        elf_symbols_read(symbols, separate);
    elf_symbols_read(symbols, file->elf);
    if (!symbols->has_symtab)
        elf_symbols_read_mini_debug_info(symbols, file->elf);
    size_t kept = 0;
    vector_for_each (symbol, &symbols->list)
        if ((symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC) &&
            !code_file_is_go(file, symbol->start))
            symbols->list.items[kept++] = *symbol;
    symbols->list.count = kept;
    vector_sort_by(&symbols->list, start);
}

struct code_file *code_file_new(struct binary *binary)
{
    struct code_file *file = allocate(1, sizeof *file);
    file->binary = binary_retain(binary);
    file->elf = elf_open(binary->descriptor);
    file->table = unwind_table_new(binary);
    if (binary->machine != architecture_of_host()->machine || !file->elf || !file->table ||
        gelf_getclass(file->elf) != ELFCLASS64) {
        code_file_free(file);
        return NULL;
    }
    file->go = go_functions_new(binary);
    if (!sections_have_dwarf(file->elf))
        file->debug_file = debug_file_find(binary, binary->is_program ? DEBUG_SEARCH_EVERYWHERE
                                                                      : DEBUG_SEARCH_DISK);
    read_symbols(file);
    return file;
}

void code_file_free(struct code_file *file)
{
    if (!file)
        return;
    map_free(&file->jump_targets);
    string_pool_free(&file->names);
    elf_symbols_free(&file->symbols);
    binary_release(file->debug_file);
    go_functions_free(file->go);
    unwind_table_free(file->table);
    elf_end(file->elf);
    binary_release(file->binary);
    free(file);
}

static struct address_range range_of(const struct code_file *file, const struct elf_symbol *symbol)
{
    if (symbol->size)
        return (struct address_range){symbol->start, symbol->start + symbol->size};
    struct address_range described = unwind_table_function(file->table, symbol->start);
    return (struct address_range){symbol->start, max_u64(described.end, symbol->start)};
}

static bool is_cold(const struct elf_symbol *symbol)
{
    return strstr(symbol->name, ".cold");
}

static void search_go(const struct code_file *file, const glob_list *patterns, function_list *found)
{
    vector_for_each (segment, &file->binary->segments) {
        for (uint64_t address = segment->address;
             segment->executable && address - segment->address < segment->size;) {
            struct go_function go;
            if (!go_functions_find(file->go, address, &go) || go.end <= address) {
                address += GO_FUNCTION_ALIGNMENT;
                continue;
            }
            if (glob_list_matches(patterns, go.name) && !starts_with(go.name, "go:"))
                vector_push(found, (struct found_function){{go.start, go.end}, go.name, false});
            address = go.end;
        }
    }
}

/* One call can enter both a function and the part that gcc has split off, so that has a name. */
static const char *matching_name(struct code_file *file, const struct elf_symbol *symbol,
                                 const glob_list *patterns)
{
    struct name_parts parts = name_parts_of(&file->names, symbol->name);
    AUTO_FREE char *name =
        format_string("%s%s", parts.bare, strstr(symbol->name, ".part.") ? ".part" : "");
    AUTO_FREE char *overload = format_string("%s%s", name, parts.signature);
    return glob_list_matches(patterns, name) ||
                   (*parts.signature == '(' && glob_list_matches(patterns, overload))
               ? string_pool_intern(&file->names, name)
               : NULL;
}

function_list code_file_search(struct code_file *file, const glob_list *patterns)
{
    function_list found = {0};
    vector_for_each (symbol, &file->symbols.list) {
        if (is_cold(symbol) || (found.count && vector_last(&found)->range.start == symbol->start))
            continue;
        const char *name = matching_name(file, symbol, patterns);
        if (name)
            vector_push(&found, (struct found_function){range_of(file, symbol), name,
                                                        symbol->type == STT_GNU_IFUNC});
    }
    if (file->go)
        search_go(file, patterns, &found);
    vector_sort_by(&found, range.start);
    return found;
}

struct address_range code_file_find(const struct code_file *file, const char *name)
{
    vector_for_each (symbol, &file->symbols.list)
        if (starts_with(symbol->name, name) && strchr("@", symbol->name[strlen(name)]))
            return range_of(file, symbol);
    return (struct address_range){0};
}

static const struct elf_symbol *symbol_at(const struct code_file *file, uint64_t address)
{
    size_t count = vector_count_up_to(&file->symbols.list, start, address);
    const struct elf_symbol *symbol = count ? &file->symbols.list.items[count - 1] : NULL;
    return symbol && address - symbol->start < symbol->size ? symbol : NULL;
}

struct address_range code_file_range_at(const struct code_file *file, uint64_t address)
{
    struct go_function go;
    if (file->go && go_functions_find(file->go, address, &go))
        return (struct address_range){go.start, go.end};
    const struct elf_symbol *symbol = symbol_at(file, address);
    return symbol ? range_of(file, symbol) : unwind_table_function(file->table, address);
}

bool code_file_is_cold(const struct code_file *file, uint64_t address)
{
    const struct elf_symbol *symbol = symbol_at(file, address);
    return symbol && is_cold(symbol);
}

bool code_file_is_go(const struct code_file *file, uint64_t address)
{
    return file->go && go_functions_find(file->go, address, &(struct go_function){0});
}

bool code_file_frame_may_be_empty(const struct code_file *file, uint64_t address)
{
    struct go_function go;
    if (file->go && go_functions_find(file->go, address, &go))
        return !go.has_depth || !go.depth;
    const struct site *site = unwind_table_site(file->table, address, false);
    return site->kind != SITE_DESCRIBED || site->cfa.kind != RULE_VALUE ||
           (site->cfa.base == architecture_of_host()->stack_pointer &&
            site->cfa.offset == return_slot_size);
}

struct cursor code_file_segment(const struct code_file *file, uint64_t address)
{
    vector_for_each (segment, &file->binary->segments)
        if (segment->executable && address - segment->address < segment->size)
            return binary_segment_around(file->binary, file->elf, address);
    return (struct cursor){.failed = true};
}

static void find_jump_targets(struct code_file *file)
{
    map_insert(&file->jump_targets, UINT64_MAX);
    vector_for_each (segment, &file->binary->segments) {
        struct cursor code = code_file_segment(file, segment->address);
        for (uint64_t address = code.origin; address < code.origin + code.size; address++) {
            bool is_short;
            uint64_t target = apparent_target(code, address, &(bool){0}, &is_short);
            if (!is_short && target - code.origin < code.size)
                map_insert(&file->jump_targets, target / 64)->number |= UINT64_C(1) << target % 64;
        }
    }
}

bool code_file_may_be_entered(struct code_file *file, struct address_range function,
                              uint64_t address)
{
    if (!file->jump_targets.count)
        find_jump_targets(file);
    const union map_value *targets = map_find(&file->jump_targets, address / 64);
    if (targets && targets->number >> address % 64 & 1)
        return true;
    struct cursor code = code_file_segment(file, address);
    for (uint64_t from = address - SHORT_JUMP_REACH; from != address + SHORT_JUMP_REACH; from++)
        if (!range_holds(function, from) &&
            apparent_target(code, from, &(bool){0}, &(bool){0}) == address)
            return true;
    return false;
}

static bool jumps_fit(const probe_instruction_list *list, struct address_range range)
{
    vector_for_each (instruction, list)
        if (range_holds(range, instruction->target) &&
            list->items[vector_count_up_to(list, address, instruction->target) - 1].address !=
                instruction->target)
            return false;
    return true;
}

probe_instruction_list code_file_instructions(const struct code_file *file,
                                              struct address_range range)
{
    probe_instruction_list list = {0};
    struct cursor code = code_file_segment(file, range.start);
    uint64_t address = range.start;
    while (address < range.end && range.end - range.start <= FUNCTION_SIZE_MAX) {
        struct probe_instruction instruction = probe_instruction_at(code, address);
        if (!instruction.size)
            break;
        vector_push(&list, instruction);
        address += instruction.size;
    }
    if (address != range.end || !jumps_fit(&list, range))
        vector_free(&list);
    return list;
}

static bool was_inlined(struct dwarf_index *index, uint64_t address)
{
    struct dwarf_location location;
    Dwarf_Attribute attribute;
    Dwarf_Word how;
    return dwarf_index_locate(index, address, &location) && location.count &&
           dwarf_formudata(
               dwarf_attr_integrate(&location.functions[0]->entry, DW_AT_inline, &attribute),
               &how) == 0 &&
           (how == DW_INL_inlined || how == DW_INL_declared_inlined);
}

void code_file_list_inlined(const struct code_file *file, const function_list *functions,
                            text_list *names)
{
    struct dwarf_file *dwarf =
        functions->count ? dwarf_file_open(file->debug_file ?: file->binary) : NULL;
    if (!dwarf)
        return;
    struct dwarf_index *index = dwarf_index_new(file->binary, dwarf);
    vector_for_each (function, functions)
        if (!dwarf_file_changed(dwarf) && was_inlined(index, function->range.start))
            vector_push(names, function->name);
    dwarf_index_free(index);
    dwarf_file_close(dwarf);
}
