#include "symbols/elf/sections.h"

const char *section_describe(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
    size_t names;
    *header = (GElf_Shdr){0};
    if (!gelf_getshdr(section, header) || elf_getshdrstrndx(elf, &names) != 0)
        return "";
    const char *name = elf_strptr(elf, names, header->sh_name);
    return name ? name : "";
}

Elf_Scn *section_named(Elf *elf, const char *name)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (strcmp(section_describe(elf, section, &header), name) == 0 &&
            header.sh_type != SHT_NOBITS)
            return section;
    return NULL;
}

Elf_Scn *section_of_type(Elf *elf, uint32_t type)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == type)
            return section;
    return NULL;
}

Elf_Data *section_data(Elf_Scn *section)
{
    GElf_Shdr header;
    bool is_sane = gelf_getshdr(section, &header) && header.sh_size <= TABLE_SIZE_MAX;
    Elf_Data *data = is_sane ? elf_getdata(section, NULL) : NULL;
    return data && data->d_buf ? data : NULL;
}

struct cursor section_bytes(Elf_Scn *section)
{
    GElf_Shdr header;
    bool is_sane = gelf_getshdr(section, &header) && header.sh_size <= TABLE_SIZE_MAX;
    const Elf_Data *data = is_sane ? elf_rawdata(section, NULL) : NULL;
    return data && data->d_buf
               ? (struct cursor){data->d_buf, data->d_size, .origin = header.sh_addr}
               : (struct cursor){.failed = true};
}

bool sections_have_dwarf(Elf *elf)
{
    return section_named(elf, ".debug_info") || section_named(elf, ".zdebug_info");
}
