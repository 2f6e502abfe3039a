#include "symbols/elf/loaded_data.h"

#include "symbols/elf/sections.h"

enum {
    DATA_SIZE_MAX = 32 << 20,
    SEGMENTS_MAX = 4,
};

static void add_segment(struct loaded_data *data, struct cursor bytes)
{
    cursor_bytes(&bytes, -bytes.origin % data->word_size);
    size_t count = cursor_remaining(&bytes) / data->word_size;
    struct data_segment segment = {cursor_offset(&bytes),
                                   cursor_offset(&bytes) + count * data->word_size,
                                   allocate(count, sizeof(uint64_t))};
    for (size_t i = 0; i < count; i++)
        segment.words[i] = cursor_unsigned(&bytes, data->word_size);
    vector_push(&data->segments, segment);
}

/* In data, a relocation either has no symbol and is relative, or adds its symbol's address. */
static void relocate(struct loaded_data *data, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *entries = section_data(section);
    Elf_Data *symbols = section_data(elf_getscn(elf, header->sh_link));
    bool has_addends = header->sh_type == SHT_RELA;
    GElf_Rela entry;
    GElf_Rel plain;
    for (int i = 0;
         has_addends ? !!gelf_getrela(entries, i, &entry) : !!gelf_getrel(entries, i, &plain);
         i++) {
        uint64_t *word = loaded_place(data, has_addends ? entry.r_offset : plain.r_offset);
        int number = (int)GELF_R_SYM(has_addends ? entry.r_info : plain.r_info);
        GElf_Sym symbol = {0};
        if (word && number && (!gelf_getsym(symbols, number, &symbol) || !symbol.st_shndx))
            *word = FOREIGN_POINTER;
        else if (word)
            *word = symbol.st_value + (has_addends ? (uint64_t)entry.r_addend : *word);
    }
}

struct loaded_data loaded_data_read(const struct binary *binary, Elf *elf)
{
    struct loaded_data data = {.word_size = gelf_getclass(elf) == ELFCLASS64 ? 8 : 4};
    GElf_Phdr segment;
    for (int i = 0; data.segments.count < SEGMENTS_MAX && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_W)
            add_segment(&data, binary_bytes_at(binary, elf, segment.p_vaddr, DATA_SIZE_MAX));
    GElf_Shdr header;
    int tables = 0;
    for (Elf_Scn *section = NULL; tables < SEGMENTS_MAX && (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
            (header.sh_type != SHT_RELA && header.sh_type != SHT_REL))
            continue;
        relocate(&data, elf, section, &header);
        tables++;
    }
    return data;
}

void loaded_data_free(struct loaded_data *data)
{
    vector_for_each (segment, &data->segments)
        free(segment->words);
    vector_free(&data->segments);
}
