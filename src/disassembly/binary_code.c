#include "disassembly/binary_code.h"

#include "base/map.h"
#include "disassembly/instructions.h"
#include "symbols/elf/sections.h"
#include "symbols/names.h"
#include "unwind/table.h"

#include <inttypes.h>

enum {
    CASES_MAX = 1 << 16 /* that are read from the jump tables of one function */
};

struct binary_code {
    struct binary *binary;
    struct symbols *symbols;
    struct map causes; /* of struct causes, by the start of a function */

    /* These are made on first use. */
    Elf *elf;
    struct unwind_table *table;
    bool has_slots;
    struct cursor offset_table; /* the GOT */
    struct map slot_names;      /* by the address of a slot in it: a linkage name, */
    struct map slot_addresses;  /* or an address in the binary */
};

struct binary_code *binary_code_new(struct binary *binary)
{
    struct binary_code *code = allocate(1, sizeof *code);
    code->binary = binary_retain(binary);
    code->symbols = symbols_new(binary);
    return code;
}

void binary_code_free(struct binary_code *code)
{
    if (!code)
        return;
    causes_free_all(&code->causes);
    map_free(&code->slot_names);
    map_free(&code->slot_addresses);
    unwind_table_free(code->table);
    elf_end(code->elf);
    symbols_free(code->symbols);
    binary_release(code->binary);
    free(code);
}

struct symbols *binary_code_symbols(const struct binary_code *code)
{
    return code->symbols;
}

static struct cursor bytes_at(struct binary_code *code, uint64_t address, uint64_t limit)
{
    code->elf = code->elf ?: elf_open(code->binary->descriptor);
    return code->elf ? binary_bytes_at(code->binary, code->elf, address, limit)
                     : (struct cursor){0};
}

static struct unwind_table *table_of(struct binary_code *code)
{
    return code->table = code->table ?: unwind_table_new(code->binary);
}

/* Empty if it is not known. */
static struct address_range bounds_around(struct binary_code *code, uint64_t address)
{
    struct symbol_extent symbol = symbols_extent(code->symbols, address);
    struct address_range bounds = {symbol.start, symbol.end};
    if (!symbol.name && table_of(code) && !binary_changed(code->binary))
        bounds = unwind_table_function(code->table, address);
    return address >= bounds.start && address < bounds.end ? bounds : (struct address_range){0};
}

uint64_t binary_code_start(struct binary_code *code, uint64_t address)
{
    return bounds_around(code, address).start;
}

/* A jump table has addresses, or distances from its own start. Nothing says where it ends. */
static void mark_cases(struct binary_code *code, const instruction_list *list, uint64_t table,
                       size_t *budget)
{
    for (size_t width = 4; width <= 8; width += 4)
        for (struct cursor rest = bytes_at(code, table, CASES_MAX * width); *budget; --*budget) {
            uint64_t address = (width == 4 ? table : 0) + (uint64_t)cursor_signed(&rest, width);
            struct machine_instruction *found = instruction_around(list, address);
            if (rest.failed || !found || found->address != address)
                break;
            found->is_entry = true;
        }
}

static instruction_list decode(struct binary_code *code, enum code_encoding encoding,
                               struct cursor bytes)
{
    instruction_list list = instructions_of(encoding, bytes, NULL);
    bool has_computed_jump = false;
    vector_for_each (instruction, &list)
        has_computed_jump |= instruction->is_computed;
    size_t budget = CASES_MAX;
    vector_for_each (instruction, &list)
        if (has_computed_jump && instruction->reference)
            mark_cases(code, &list, instruction->reference, &budget);
    return list;
}

uint64_t binary_code_cause(struct binary_code *code, uint64_t address)
{
    /* Without lines, the whole function has one name. */
    if (!finds_causes(code->binary->machine) || !symbols_has_lines(code->symbols))
        return address;
    struct address_range bounds = bounds_around(code, address);
    uint64_t size = bounds.end - bounds.start;
    if (!size || size > DECODED_SIZE_MAX ||
        !symbols_has_lines_in(code->symbols, bounds.start, bounds.end))
        return address;
    struct causes *causes = map_find_or_add(&code->causes, bounds.start, sizeof *causes);
    if (!causes->list.count && !binary_changed(code->binary)) {
        AUTO_FREE instruction_list list =
            decode(code, ENCODING_X86_64, bytes_at(code, bounds.start, size));
        *causes = causes_of(&list);
    }
    return causes_find(causes, address);
}

/* Rust, and C with -fno-plt, call through the global offset table. */
static void read_slots(struct binary_code *code)
{
    code->has_slots = true;
    code->offset_table = section_bytes(section_named(code->elf, ".got"));
    Elf_Scn *section = section_named(code->elf, ".rela.dyn");
    GElf_Shdr header;
    GElf_Shdr table;
    if (!gelf_getshdr(section, &header) ||
        !gelf_getshdr(elf_getscn(code->elf, header.sh_link), &table))
        return;
    Elf_Data *relocations = section_data(section);
    Elf_Data *symbols = section_data(elf_getscn(code->elf, header.sh_link));
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        if (relocation.r_offset - code->offset_table.origin >= code->offset_table.size)
            continue;
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        if (type == R_X86_64_RELATIVE)
            map_insert(&code->slot_addresses, relocation.r_offset)->number =
                (uint64_t)relocation.r_addend;
        else if (type == R_X86_64_GLOB_DAT &&
                 gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
            map_insert(&code->slot_names, relocation.r_offset)->pointer =
                elf_strptr(code->elf, table.sh_link, symbol.st_name);
    }
}

/* `address` gets the name of the code at `named`. */
static void add_name(struct binary_code *code, struct code_draft *draft, uint64_t address,
                     uint64_t named)
{
    struct symbol_extent symbol = symbols_extent(code->symbols, named);
    if (!symbol.name)
        return;
    CLEANUP(buffer_free) struct buffer name = {0};
    buffer_printf(&name, "%s%s", symbol.name, symbol.is_cold ? ".cold" : "");
    if (named != symbol.start)
        buffer_printf(&name, "+0x%" PRIx64, named - symbol.start);
    code_draft_add_target(draft, address, buffer_text(&name));
}

static void add_name_of_operand(struct binary_code *code, struct code_draft *draft,
                                uint64_t address)
{
    if (!code->has_slots)
        read_slots(code);
    const char *linkage_name = map_pointer(&code->slot_names, address);
    const union map_value *stored = map_find(&code->slot_addresses, address);
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    if (linkage_name && *linkage_name)
        code_draft_add_target(draft, address, name_bare(&pool, linkage_name));
    else if (stored)
        add_name(code, draft, address, stored->number);
    else if (symbols_extent(code->symbols, address).start == address)
        add_name(code, draft, address, address);
}

static void add_targets(struct binary_code *code, const instruction_list *list,
                        struct code_draft *draft)
{
    CLEANUP(map_free) struct map seen = {0};
    vector_for_each (instruction, list) {
        uint64_t address = instruction->target ?: instruction->reference;
        if (instruction->is_entry)
            code_draft_add_target(draft, instruction->address, NULL);
        if (!address || instruction_around(list, address) || map_insert(&seen, address)->number++)
            continue;
        if (instruction->target)
            add_name(code, draft, address, address);
        else
            add_name_of_operand(code, draft, address);
    }
}

static void add_lines(struct binary_code *code, const instruction_list *list,
                      struct code_draft *draft)
{
    struct source_frame frames[SOURCE_FRAMES_MAX];
    vector_for_each (instruction, list) {
        size_t count =
            symbols_look_up(code->symbols, instruction->address, draft->code.start, frames);
        const struct source_frame *last = &frames[count - 1];
        code_draft_add_line(draft, instruction->address, last->file, last->line,
                            count > 1 ? last->function.name : NULL, frames->line);
    }
}

static enum code_encoding encoding_at(struct binary_code *code, uint64_t address)
{
    enum code_encoding encoding = encoding_of_machine(code->binary->machine);
    bool is_thumb =
        encoding == ENCODING_A32 && table_of(code) && unwind_table_is_thumb(code->table, address);
    return is_thumb ? ENCODING_THUMB : encoding;
}

bool binary_code_read(struct binary_code *code, uint64_t address, uint64_t size_max,
                      struct code_draft *draft)
{
    struct address_range bounds = bounds_around(code, address);
    uint64_t size = bounds.end - bounds.start;
    if (!size || size > size_max || binary_changed(code->binary))
        return false;
    enum code_encoding encoding = encoding_at(code, bounds.start);
    struct cursor bytes = bytes_at(code, bounds.start, size);
    if (encoding == ENCODING_COUNT || cursor_remaining(&bytes) != size)
        return false;
    code_draft_begin(draft, encoding, bytes);
    AUTO_FREE instruction_list list = decode(code, encoding, bytes);
    add_targets(code, &list, draft);
    symbols_begin_series(code->symbols);
    if (symbols_has_lines_in(code->symbols, bounds.start, bounds.end))
        add_lines(code, &list, draft);
    code_draft_finish(draft);
    return symbols_end_series(code->symbols) && !binary_changed(code->binary);
}
