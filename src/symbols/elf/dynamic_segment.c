#include "symbols/elf/dynamic_segment.h"

#include "base/memory.h"
#include "symbols/elf/sections.h"

struct dynamic_tables {
    uint64_t symbols, names, names_size, hash, gnu_hash;
};

/* The bytes of the file from an address to the end of its segment; the origin is the offset. */
static struct cursor bytes_from(Elf *elf, uint64_t address)
{
    size_t size = 0;
    const char *image = elf_rawfile(elf, &size);
    struct cursor file = cursor_over(image, size);
    GElf_Phdr segment;
    for (int i = 0; address && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t skipped = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && skipped < segment.p_filesz) {
            file = cursor_at(&file, segment.p_offset + skipped);
            return cursor_slice(&file, min_u64(segment.p_filesz - skipped, TABLE_SIZE_MAX));
        }
    }
    return (struct cursor){.failed = true};
}

static Elf_Data *data_at(Elf *elf, uint64_t address, uint64_t size, Elf_Type type)
{
    struct cursor bytes = bytes_from(elf, address);
    if (size == 0 || size > cursor_remaining(&bytes))
        return NULL;
    return elf_getdata_rawchunk(elf, (int64_t)cursor_offset(&bytes), size, type);
}

static struct dynamic_tables find_tables(Elf *elf)
{
    Elf_Data *data = NULL;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_DYNAMIC) {
            data = data_at(elf, segment.p_vaddr, segment.p_filesz, ELF_T_DYN);
            break;
        }
    }
    struct dynamic_tables tables = {0};
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag == DT_SYMTAB)
            tables.symbols = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_STRTAB)
            tables.names = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_STRSZ)
            tables.names_size = entry.d_un.d_val;
        else if (entry.d_tag == DT_HASH)
            tables.hash = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_GNU_HASH)
            tables.gnu_hash = entry.d_un.d_ptr;
    }
    return tables;
}

/* A GNU hash table does not state the count: the last symbol ends the chain that starts last. */
static uint64_t count_by_gnu_hash(struct cursor table, size_t word_size)
{
    uint32_t bucket_count = cursor_u32(&table);
    uint32_t first_hashed = cursor_u32(&table);
    uint32_t filter_words = cursor_u32(&table);
    cursor_u32(&table);
    cursor_bytes(&table, (uint64_t)filter_words * word_size);
    uint64_t last = 0;
    for (uint32_t i = 0; i < bucket_count && !table.failed; i++)
        last = max_u64(last, cursor_u32(&table));
    if (last < first_hashed)
        return 0;
    cursor_bytes(&table, (last - first_hashed) * sizeof(uint32_t));
    while (!(cursor_u32(&table) & 1) && !table.failed)
        last++;
    return table.failed ? 0 : last + 1;
}

static uint64_t count_symbols(Elf *elf, const struct dynamic_tables *tables)
{
    if (tables->gnu_hash)
        return count_by_gnu_hash(bytes_from(elf, tables->gnu_hash),
                                 gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT));
    struct cursor table = bytes_from(elf, tables->hash);
    cursor_u32(&table);
    return cursor_u32(&table);
}

bool dynamic_segment_symbols(Elf *elf, Elf_Data **symbols, Elf_Data **names)
{
    struct dynamic_tables tables = find_tables(elf);
    size_t size = gelf_fsize(elf, ELF_T_SYM, count_symbols(elf, &tables), EV_CURRENT);
    *symbols = data_at(elf, tables.symbols, size, ELF_T_SYM);
    *names = data_at(elf, tables.names, tables.names_size, ELF_T_BYTE);
    return *symbols && *names;
}

bool dynamic_segment_find(Elf *elf, const char *name, GElf_Sym *symbol)
{
    Elf_Data *symbols;
    Elf_Data *names;
    if (!dynamic_segment_symbols(elf, &symbols, &names))
        return false;
    const struct cursor text = cursor_over(names->d_buf, names->d_size);
    for (int i = 0; gelf_getsym(symbols, i, symbol); i++) {
        struct cursor rest = cursor_at(&text, symbol->st_name);
        const void *found = cursor_bytes(&rest, strlen(name) + 1);
        if (symbol->st_shndx != SHN_UNDEF && found && memcmp(found, name, strlen(name) + 1) == 0)
            return true;
    }
    return false;
}
