#include "symbols/jit/debug_object.h"

#include "symbols/dwarf/walk.h"
#include "symbols/elf/sections.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    SECTIONS_MAX = 4096
};

struct debug_object {
    struct buffer bytes;
    Elf *elf;
    Elf_Data *symbols;
    Dwarf *dwarf;
    bool has_sought_dwarf;
};

/* Its value counts from its section. */
static bool read_symbol(const struct debug_object *object, int number, GElf_Sym *symbol)
{
    GElf_Shdr section;
    if (!gelf_getsym(object->symbols, number, symbol))
        return false;
    if (gelf_getshdr(elf_getscn(object->elf, symbol->st_shndx), &section))
        symbol->st_value += section.sh_addr;
    return true;
}

struct debug_object *debug_object_new(struct buffer bytes, debug_function_list *functions)
{
    struct debug_object *object = allocate(1, sizeof *object);
    object->bytes = bytes;
    elf_version(EV_CURRENT);
    object->elf = elf_memory(bytes.bytes, bytes.size);
    size_t count;
    GElf_Shdr header;
    if (elf_getshdrnum(object->elf, &count) != 0 || count > SECTIONS_MAX ||
        !gelf_getshdr(section_of_type(object->elf, SHT_SYMTAB), &header))
        return object;
    object->symbols = section_data(section_of_type(object->elf, SHT_SYMTAB));
    GElf_Sym symbol;
    for (int i = 0; read_symbol(object, i, &symbol); i++) {
        const char *name = elf_strptr(object->elf, header.sh_link, symbol.st_name);
        if (name && *name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size)
            vector_push(functions,
                        (struct debug_function){symbol.st_value, symbol.st_value + symbol.st_size,
                                                name, object});
    }
    return object;
}

void debug_object_free(struct debug_object *object)
{
    dwarf_end(object->dwarf);
    elf_end(object->elf);
    buffer_free(&object->bytes);
    free(object);
}

/* DWARF has only absolute references. 0 for any other type. */
static size_t size_of_reference(uint64_t type)
{
    if (type == R_X86_64_64 || type == R_AARCH64_ABS64)
        return 8;
    return type == R_X86_64_32 || type == R_AARCH64_ABS32 ? 4 : 0;
}

static void relocate(const struct debug_object *object, Elf_Data *entries, Elf_Data *target)
{
    GElf_Rela entry;
    GElf_Sym symbol;
    for (int i = 0; target && gelf_getrela(entries, i, &entry); i++) {
        size_t size = size_of_reference(GELF_R_TYPE(entry.r_info));
        if (entry.r_offset > target->d_size || target->d_size - entry.r_offset < size ||
            !read_symbol(object, (int)GELF_R_SYM(entry.r_info), &symbol))
            continue;
        uint64_t value = symbol.st_value + (uint64_t)entry.r_addend;
        memcpy((char *)target->d_buf + entry.r_offset, &value, size);
    }
}

static Dwarf *open_dwarf(const struct debug_object *object)
{
    if (!sections_have_dwarf(object->elf))
        return NULL;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));)
        if (strncmp(section_describe(object->elf, section, &header), ".rela.debug_", 12) == 0)
            relocate(object, section_data(section),
                     section_data(elf_getscn(object->elf, header.sh_info)));
    return dwarf_begin_elf(object->elf, DWARF_C_READ, NULL);
}

static bool find_child(Dwarf_Die *parent, uint64_t address, Dwarf_Die *child)
{
    for (int end = dwarf_child(parent, child); !end; end = dwarf_siblingof(child, child))
        if (dwarf_haspc(child, address) > 0)
            return true;
    return false;
}

struct debug_place debug_object_locate(struct debug_object *object, uint64_t address)
{
    if (!object->has_sought_dwarf)
        object->dwarf = open_dwarf(object);
    object->has_sought_dwarf = true;
    Dwarf_Die unit;
    Dwarf_Die function;
    Dwarf_Die inner;
    for (Dwarf_CU *next = NULL;
         object->dwarf && !dwarf_get_units(object->dwarf, next, &next, NULL, NULL, &unit, NULL);) {
        if (!find_child(&unit, address, &function))
            continue;
        int first_line = 0;
        int line = 0;
        dwarf_decl_line(&function, &first_line);
        if (find_child(&function, address, &inner) &&
            dwarf_tag(&inner) == DW_TAG_inlined_subroutine)
            line = (int)dwarf_number(&inner, DW_AT_call_line);
        else
            dwarf_lineno(dwarf_getsrc_die(&unit, address), &line);
        return (struct debug_place){dwarf_decl_file(&function), (uint32_t)line,
                                    (uint32_t)first_line};
    }
    return (struct debug_place){0};
}
