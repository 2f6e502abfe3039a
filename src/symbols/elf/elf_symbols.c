#include "symbols/elf/elf_symbols.h"

#include "base/pages.h"
#include "base/system.h"
#include "process/binary.h"
#include "symbols/elf/dynamic_segment.h"
#include "symbols/elf/sections.h"

#include <lzma.h>

enum {
    VERSION_HIDDEN = 0x8000,
    EXPECTED_COUNT_MAX = 1 << 19, /* a sparse file can claim any number of symbols */
    MINI_DEBUG_INFO_MAX = 256 << 20,
    XZ_MEMORY_MAX = 128 << 20,
    XZ_BLOCK = 64 << 10,

    JUMP = 0xe9,
    JUMP_SIZE = 5,
    LANDING_PAD_SIZE = 4,
};

#define LANDING_PAD 0xfa1e0ff3 /* endbr64 */

struct table {
    Elf *elf;
    Elf_Data *symbols, *names;
    Elf_Data *versions; /* may be NULL */
    bool may_be_full;
};

void elf_symbols_free(struct elf_symbols *symbols)
{
    vector_free(&symbols->list);
    arena_free(&symbols->names);
}

/* The end of the section of code that holds the symbol, or 0. */
static uint64_t end_of_code(Elf *elf, const GElf_Sym *symbol)
{
    GElf_Shdr header;
    if (symbol->st_shndx >= SHN_LORESERVE ||
        !gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &header) ||
        !(header.sh_flags & SHF_EXECINSTR) || symbol->st_value - header.sh_addr >= header.sh_size)
        return 0;
    return header.sh_addr + header.sh_size;
}

/* Labels that assemblers, linkers and their plug-ins leave in code, which name no function. */
static bool is_marker(const char *name)
{
    return name[0] == '$' || name[0] == '.' || starts_with(name, "__start_") ||
           starts_with(name, "__stop_");
}

static bool is_obsolete(const struct table *table, int index, const char *name)
{
    GElf_Versym version;
    if (gelf_getversym(table->versions, index, &version))
        return version & VERSION_HIDDEN;
    const char *mark = memchr(name, '@', strnlen(name, 256));
    return mark && mark[1] != '@';
}

static void make_room(struct elf_symbols *symbols, const struct table *table)
{
    size_t count =
        min_u64(table->symbols->d_size / gelf_fsize(table->elf, ELF_T_SYM, 1, EV_CURRENT),
                EXPECTED_COUNT_MAX);
    vector_reserve(&symbols->list, symbols->list.count + count);
    pages_prefault(symbols->list.items + symbols->list.count, count * sizeof(struct elf_symbol));
}

static void read_table(struct elf_symbols *symbols, const struct table *table)
{
    if (!table->symbols || !table->names)
        return;
    const char *names = arena_copy(&symbols->names, table->names->d_buf, table->names->d_size);
    bool has_versions = table->versions || memchr(names, '@', table->names->d_size);
    size_t first = symbols->list.count;
    make_room(symbols, table);
    bool has_local_functions = false;
    GElf_Ehdr header;
    bool is_arm = gelf_getehdr(table->elf, &header) && header.e_machine == EM_ARM;
    const char *unit_name = NULL;
    uint32_t unit = 0;
    GElf_Sym raw;
    for (int i = 1; gelf_getsym(table->symbols, i, &raw); i++) {
        if (GELF_ST_TYPE(raw.st_info) == STT_FILE && raw.st_name < table->names->d_size) {
            /* GNU ld puts the hidden symbols of all units after one without a name. */
            unit_name = names + raw.st_name;
            unit = *unit_name ? (uint32_t)i : 0;
        }
        if (raw.st_shndx == SHN_UNDEF || !raw.st_value || raw.st_name >= table->names->d_size)
            continue;
        struct elf_symbol symbol = {.start = raw.st_value,
                                    .size = raw.st_size,
                                    .name = names + raw.st_name,
                                    .type = GELF_ST_TYPE(raw.st_info),
                                    .binding = GELF_ST_BIND(raw.st_info)};
        if (symbol.binding == STB_LOCAL && unit) {
            symbol.unit = unit;
            symbol.unit_name = unit_name;
        }
        bool is_function = symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC;
        symbol.is_thumb = is_arm && is_function && symbol.start % 2;
        symbol.start -= symbol.is_thumb;
        if (!is_function || !symbol.size)
            symbol.limit = end_of_code(table->elf, &raw);
        if (!symbol.name[0] || (!is_function && (!symbol.limit || is_marker(symbol.name))))
            continue;
        symbol.obsolete = has_versions && is_obsolete(table, i, symbol.name);
        has_local_functions |= is_function && symbol.binding == STB_LOCAL && symbol.size;
        vector_push(&symbols->list, symbol);
    }
    /* After `strip -x`, the static functions lie unlisted between the others. */
    if (!table->may_be_full || !has_local_functions)
        for (size_t i = first; i < symbols->list.count; i++)
            symbols->list.items[i].limit = 0;
}

static bool find_table(Elf *elf, uint32_t type, struct table *table)
{
    Elf_Scn *section = section_of_type(elf, type);
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return false;
    *table = (struct table){.elf = elf,
                            .symbols = section_data(section),
                            .names = section_data(elf_getscn(elf, header.sh_link))};
    return true;
}

void elf_symbols_read(struct elf_symbols *symbols, Elf *elf)
{
    struct table table;
    if (!symbols->has_symtab && find_table(elf, SHT_SYMTAB, &table)) {
        symbols->has_symtab = table.may_be_full = true;
        read_table(symbols, &table);
    }
    if (find_table(elf, SHT_DYNSYM, &table)) {
        table.versions = section_data(section_of_type(elf, SHT_GNU_versym));
        read_table(symbols, &table);
    } else if (!section_of_type(elf, SHT_SYMTAB)) {
        table = (struct table){.elf = elf};
        if (dynamic_segment_symbols(elf, &table.symbols, &table.names))
            read_table(symbols, &table);
    }
}

static bool decompress_xz(struct cursor packed, struct buffer *image)
{
    CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY_MAX, 0);
    stream.next_in = packed.bytes;
    stream.avail_in = packed.size;
    while (status == LZMA_OK && image->size < MINI_DEBUG_INFO_MAX) {
        stream.next_out = buffer_extend(image, XZ_BLOCK);
        stream.avail_out = XZ_BLOCK;
        status = lzma_code(&stream, LZMA_FINISH);
        image->size -= stream.avail_out;
    }
    return status == LZMA_STREAM_END;
}

void elf_symbols_read_mini_debug_info(struct elf_symbols *symbols, Elf *elf)
{
    struct cursor packed = section_bytes(section_named(elf, ".gnu_debugdata"));
    CLEANUP(buffer_free) struct buffer image = {0};
    if (packed.failed || !decompress_xz(packed, &image))
        return;
    CLEANUP(elf_end_indirect) Elf *inner = elf_memory(image.bytes, image.size);
    struct table table;
    if (inner && elf_kind(inner) == ELF_K_ELF && find_table(inner, SHT_SYMTAB, &table))
        read_table(symbols, &table);
}

/* Where a function leads if it is nothing but a jump, or 0. */
static uint64_t jump_target(const struct cursor *image, const struct elf_symbol *function)
{
    /* The vDSO is linked at address 0, so addresses are offsets. */
    struct cursor code = cursor_at(image, function->start);
    bool has_room =
        function->size == JUMP_SIZE ||
        (function->size == LANDING_PAD_SIZE + JUMP_SIZE && cursor_u32(&code) == LANDING_PAD);
    if (!has_room || cursor_u8(&code) != JUMP)
        return 0;
    uint64_t distance = (uint64_t)cursor_signed(&code, 4);
    return code.failed ? 0 : cursor_offset(&code) + distance;
}

void elf_symbols_add_vdso_bodies(struct elf_symbols *symbols, Elf *elf)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header) || header.e_machine != EM_X86_64)
        return;
    size_t size = 0;
    const char *bytes = elf_rawfile(elf, &size);
    struct cursor image = cursor_over(bytes, size);
    for (size_t i = 0, count = symbols->list.count; i < count; i++) {
        struct elf_symbol body = symbols->list.items[i];
        body.start = jump_target(&image, &body);
        body.size = body.limit = 0;
        if (body.start)
            vector_push(&symbols->list, body);
    }
}
