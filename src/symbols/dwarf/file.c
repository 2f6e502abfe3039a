#include "symbols/dwarf/file.h"

#include "base/pages.h"
#include "base/system.h"
#include "symbols/elf/debug_file.h"
#include "symbols/elf/sections.h"

#include <libdeflate.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

enum {
    /* The most that zlib can do. Real DWARF stays far below. */
    COMPRESSION_RATIO_MAX = 1032,
    USUAL_RATIO_MAX = 8,
};

/* Returns a bit of its own for each section that names and lines need, and 0 for the others. */
static unsigned needed_section(const char *name)
{
    static const char *const needed[] = {"info",     "abbrev",      "str",    "line",
                                         "line_str", "str_offsets", "addr",   "ranges",
                                         "rnglists", "types",       "aranges"};
    if (!starts_with(name, ".debug_") && !starts_with(name, ".zdebug_"))
        return 0;
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (strcmp(strchr(name, '_') + 1, needed[i]) == 0)
            return 1U << i;
    return 0;
}

/* libelf learned zstd only in version 0.189, and its zlib is slower than libdeflate. */
static bool decompress(uint32_t type, const void *packed, size_t size, void *contents,
                       size_t unpacked_size)
{
    if (type == ELFCOMPRESS_ZSTD)
        return ZSTD_decompress(contents, unpacked_size, packed, size) == unpacked_size;
    struct libdeflate_decompressor *inflater =
        type == ELFCOMPRESS_ZLIB ? libdeflate_alloc_decompressor() : NULL;
    bool done = inflater && libdeflate_zlib_decompress(inflater, packed, size, contents,
                                                       unpacked_size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return done;
}

static bool unpack(struct dwarf_file *file, Elf_Scn *section, GElf_Shdr *header,
                   const GElf_Chdr *compression)
{
    size_t unpacked_size = compression->ch_size;
    struct cursor packed = section_bytes(section);
    cursor_bytes(&packed, gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT));
    size_t size = cursor_remaining(&packed);
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !unpacked_size || unpacked_size / COMPRESSION_RATIO_MAX >= size)
        return false;
    /* Not allocate(): a size that is too large must not end the program. */
    void *contents = malloc(unpacked_size);
    if (contents)
        pages_prefault(contents, min_u64(unpacked_size, (uint64_t)size * USUAL_RATIO_MAX));
    if (!contents || !decompress(compression->ch_type, cursor_bytes(&packed, size), size, contents,
                                 unpacked_size)) {
        free(contents);
        return false;
    }
    data->d_buf = contents;
    data->d_size = unpacked_size;
    data->d_type = ELF_T_BYTE;
    vector_push(&file->unpacked, contents);
    header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    return gelf_update_shdr(section, header);
}

static bool make_readable(struct dwarf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
    GElf_Chdr compression;
    if (!(header->sh_flags & SHF_COMPRESSED))
        return true;
    return gelf_getchdr(section, &compression) && compression.ch_size <= UINT32_MAX &&
           unpack(file, section, header, &compression);
}

/*
 * Hides, in our handle's copy of the section headers, what libdw must not see. It would follow
 * .gnu_debugaltlink to any path, and decompress location lists and macros that we never read.
 */
static bool prepare_sections(struct dwarf_file *file)
{
    unsigned seen = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *name = section_describe(file->elf, section, &header);
        if (header.sh_flags & SHF_EXECINSTR && header.sh_addr)
            spans_add(&file->code, (struct span){.start = header.sh_addr,
                                                 .end = header.sh_addr + header.sh_size});
        if (!strstr(name, "debug") || header.sh_type == SHT_NOBITS)
            continue;
        unsigned bit = needed_section(name) & ~seen;
        seen |= bit;
        if (bit && make_readable(file, section, &header))
            continue;
        header.sh_type = SHT_NOBITS;
        if (!gelf_update_shdr(section, &header))
            return false;
    }
    spans_flatten(&file->code);
    return true;
}

/* Some versions of libdw hand out strings that run past the end of their section. */
static bool strings_end(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = section_describe(elf, section, &header);
        const Elf_Data *data = ends_with(name, "_str") ? elf_getdata(section, NULL) : NULL;
        if (data && data->d_buf && data->d_size && ((char *)data->d_buf)[data->d_size - 1])
            return false;
    }
    return true;
}

void dwarf_file_close(struct dwarf_file *file)
{
    if (!file)
        return;
    dwarf_end(file->dwarf);
    dwarf_file_close(file->supplement);
    elf_end(file->elf);
    binary_release(file->binary);
    spans_free(&file->code);
    vector_for_each (contents, &file->unpacked)
        free(*contents);
    vector_free(&file->unpacked);
    free(file);
}

struct dwarf_file *dwarf_file_open_sections(struct binary *binary)
{
    Elf *elf = elf_open(binary->descriptor);
    struct dwarf_file file = {.binary = elf ? binary_retain(binary) : NULL, .elf = elf};
    return elf ? copy_bytes(&file, sizeof file) : NULL;
}

struct cursor dwarf_file_last_section(struct dwarf_file *file, const char *name)
{
    Elf_Scn *last = NULL;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const char *found = section_describe(file->elf, section, &header);
        if ((starts_with(found, ".debug_") || starts_with(found, ".zdebug_")) &&
            header.sh_type != SHT_NOBITS && strcmp(strchr(found, '_') + 1, name) == 0)
            last = section;
    }
    const Elf_Data *data = gelf_getshdr(last, &header) && make_readable(file, last, &header)
                               ? elf_getdata(last, NULL)
                               : NULL;
    if (!data || !data->d_buf)
        return (struct cursor){0};
    return (struct cursor){data->d_buf, data->d_size,
                           .big_endian = elf_getident(file->elf, NULL)[EI_DATA] == ELFDATA2MSB};
}

static struct dwarf_file *open_one(struct binary *binary)
{
    struct dwarf_file *file = dwarf_file_open_sections(binary);
    if (!file)
        return NULL;
    if (sections_have_dwarf(file->elf) && prepare_sections(file))
        file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (file->dwarf && dwarf_nextcu(file->dwarf, 0, &(Dwarf_Off){0}, NULL, NULL, NULL, NULL) == 0 &&
        strings_end(file->elf))
        return file;
    dwarf_file_close(file);
    return NULL;
}

struct dwarf_file *dwarf_file_open(struct binary *binary)
{
    struct dwarf_file *file = open_one(binary);
    struct binary *other = file ? debug_file_find_supplement(binary) : NULL;
    if (other && (file->supplement = open_one(other)))
        dwarf_setalt(file->dwarf, file->supplement->dwarf);
    binary_release(other);
    return file;
}

bool dwarf_file_changed(const struct dwarf_file *file)
{
    return binary_changed(file->binary) ||
           (file->supplement && binary_changed(file->supplement->binary));
}
