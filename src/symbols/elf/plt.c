#include "symbols/elf/plt.h"

#include "symbols/elf/sections.h"

/* What a stub says about its callee. */
struct jump {
    uint64_t slot;  /* the address of its entry in the global offset table, or 0 */
    uint64_t index; /* else the number of its relocation in .rela.plt */
    uint64_t size;
};

struct architecture {
    uint16_t machine;
    uint32_t jump_slot, global_data, indirect; /* types of relocation */
    size_t alignment;
    /* The cursor stands where a stub may start, and its origin is an address. */
    bool (*decode)(struct cursor code, struct jump *jump);
};

struct reader {
    Elf *elf;
    const struct architecture *architecture;
    const struct map *resolvers;
    struct map by_slot, by_index; /* of the callees' names, which may be NULL */
};

static bool skip(struct cursor *code, const char *bytes)
{
    struct cursor ahead = *code;
    const void *found = cursor_bytes(&ahead, strlen(bytes));
    if (!found || memcmp(found, bytes, strlen(bytes)) != 0)
        return false;
    *code = ahead;
    return true;
}

static bool decode_x86_64(struct cursor code, struct jump *jump)
{
    size_t start = code.position;
    *jump = (struct jump){.size = 16};
    if (skip(&code, "\xf3\x0f\x1e\xfa") && skip(&code, "\x68")) { /* endbr64; push $index */
        jump->index = cursor_u32(&code);
        return !code.failed;
    }
    if (skip(&code, "\x41\xbb")) /* mov $index, %r11d */
        cursor_u32(&code);
    skip(&code, "\xf2");          /* bnd */
    if (!skip(&code, "\xff\x25")) /* jmp *slot(%rip) */
        return false;
    int64_t distance = cursor_signed(&code, 4);
    jump->slot = cursor_offset(&code) + (uint64_t)distance;
    if (code.position - start < 8 && !skip(&code, "\x68")) /* no lazy half follows */
        jump->size = 8;
    return !code.failed;
}

static bool decode_aarch64(struct cursor code, struct jump *jump)
{
    bool has_landing_pad = skip(&code, "\x5f\x24\x03\xd5"); /* bti c */
    uint64_t page = cursor_offset(&code) & ~UINT64_C(0xfff);
    uint32_t adrp = cursor_u32(&code);
    uint32_t load = cursor_u32(&code);
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return false; /* not adrp x16, page; ldr x17, [x16, offset] */
    uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    pages -= (pages & 0x100000) << 1;
    *jump = (struct jump){.slot = page + (pages << 12) + (uint64_t)(load >> 10 & 0xfff) * 8,
                          .size = has_landing_pad ? 20 : 16};
    return true;
}

/* The constant of an `add`: a byte, rotated. */
static uint32_t arm_constant(uint32_t word)
{
    unsigned rotation = word >> 7 & 30;
    return (word & 0xff) >> rotation | (word & 0xff) << (32 - rotation) % 32;
}

static bool decode_arm(struct cursor code, struct jump *jump)
{
    size_t start = code.position;
    if (skip(&code, "\x78\x47")) /* bx pc, for callers in Thumb code */
        cursor_u16(&code);
    uint32_t slot = (uint32_t)cursor_offset(&code) + 8;
    uint32_t word = cursor_u32(&code);
    if (word >> 12 != 0xe28fc) /* add ip, pc, #n */
        return false;
    for (int i = 0; i < 3 && (i == 0 || word >> 12 == 0xe28cc); i++) { /* add ip, ip, #n */
        slot += arm_constant(word);
        word = cursor_u32(&code);
    }
    *jump = (struct jump){.slot = slot + (word & 0xfff), .size = code.position - start};
    return word >> 12 == 0xe5bcf; /* ldr pc, [ip, #n]! */
}

static const struct architecture architectures[] = {
    {EM_X86_64, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE, 8, decode_x86_64},
    {EM_AARCH64, R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_IRELATIVE, 4, decode_aarch64},
    {EM_ARM, R_ARM_JUMP_SLOT, R_ARM_GLOB_DAT, R_ARM_IRELATIVE, 4, decode_arm},
};

/* Where a relocation has no addend, that is in the slot. This one is without a Thumb bit. */
static uint64_t address_in_slot(Elf *elf, uint64_t slot)
{
    struct cursor table = section_bytes(section_named(elf, ".got"));
    return cursor_number_at(&table, slot - table.origin, 4) & ~UINT64_C(1);
}

static bool read_relocation(Elf_Data *data, int number, GElf_Rela *relocation)
{
    GElf_Rel plain;
    if (!gelf_getrel(data, number, &plain))
        return gelf_getrela(data, number, relocation);
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}

static void read_relocations(struct reader *reader, Elf_Scn *section, const GElf_Shdr *header,
                             bool is_indexed)
{
    Elf_Data *data = section_data(section);
    Elf_Scn *table = elf_getscn(reader->elf, header->sh_link);
    Elf_Data *symbols = section_data(table);
    GElf_Shdr table_header = {0};
    gelf_getshdr(table, &table_header);
    const struct architecture *architecture = reader->architecture;
    GElf_Rela relocation;
    for (int i = 0; read_relocation(data, i, &relocation); i++) {
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        const char *callee = NULL;
        uint64_t resolver = 0;
        GElf_Sym symbol;
        if (type == architecture->indirect)
            resolver = header->sh_type == SHT_REL
                           ? address_in_slot(reader->elf, relocation.r_offset)
                           : (uint64_t)relocation.r_addend;
        else if ((type == architecture->jump_slot || type == architecture->global_data) &&
                 gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
            callee = elf_strptr(reader->elf, table_header.sh_link, symbol.st_name);
        if (!resolver && !(callee && callee[0]))
            continue;
        const struct elf_symbol *chooser = map_pointer(reader->resolvers, resolver);
        void *name = (void *)(chooser && !callee ? chooser->name : callee);
        map_insert(&reader->by_slot, relocation.r_offset)->pointer = name;
        if (is_indexed)
            map_insert(&reader->by_index, (uint64_t)i)->pointer = name;
    }
}

static void read_stubs(const struct reader *reader, struct cursor code, struct elf_symbols *stubs)
{
    while (cursor_remaining(&code)) {
        struct jump jump;
        const union map_value *row = NULL;
        if (reader->architecture->decode(code, &jump))
            row = jump.slot ? map_find(&reader->by_slot, jump.slot)
                            : map_find(&reader->by_index, jump.index);
        if (row && row->pointer)
            vector_push(&stubs->list,
                        (struct elf_symbol){.start = cursor_offset(&code),
                                            .size = min_u64(jump.size, cursor_remaining(&code)),
                                            .name = row->pointer});
        cursor_bytes(&code, row ? jump.size : reader->architecture->alignment);
    }
}

/* Each section is read once, however many in a malformed file have its name. */
void plt_read(struct elf_symbols *stubs, Elf *elf, const struct map *resolvers)
{
    static const char *const relocations[] = {".rela.plt", ".rela.dyn", ".rela.iplt",
                                              ".rel.plt",  ".rel.dyn",  ".rel.iplt"};
    static const char *const tables[] = {".plt", ".plt.sec", ".plt.got", ".plt.bnd", ".iplt"};
    struct reader reader = {.elf = elf, .resolvers = resolvers};
    GElf_Ehdr file_header;
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        if (gelf_getehdr(elf, &file_header) && file_header.e_machine == architectures[i].machine)
            reader.architecture = &architectures[i];
    if (!reader.architecture)
        return;
    GElf_Shdr header;
    for (size_t i = 0; i < COUNT_OF(relocations); i++) {
        Elf_Scn *section = section_named(elf, relocations[i]);
        if (gelf_getshdr(section, &header))
            read_relocations(&reader, section, &header, i == 0);
    }
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        read_stubs(&reader, section_bytes(section_named(elf, tables[i])), stubs);
    map_free(&reader.by_slot);
    map_free(&reader.by_index);
}
