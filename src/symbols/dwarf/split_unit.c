#include "symbols/dwarf/split_unit.h"

#include "base/system.h"
#include "symbols/dwarf/package.h"
#include "symbols/dwarf/walk.h"
#include "symbols/elf/debug_file.h"

#include <dwarf.h>
#include <limits.h>

enum {
    SHOWN_SECTIONS = 5,
    SECTION_NAME_SIZE = 24,
    /* dwarf_ranges() gives 0 and 1 their own meaning, so positions in a list start after those. */
    FIRST_POSITION = 2,
};

/* An ELF file of empty sections, whose contents are then pointed at those of another file. */
struct shell {
    Elf64_Ehdr header;
    Elf64_Shdr sections[1 + SHOWN_SECTIONS + 1];
    char names[1 + SHOWN_SECTIONS][SECTION_NAME_SIZE];
};

void split_finder_free(struct split_finder *finder)
{
    vector_for_each (package, &finder->packages)
        dwarf_file_close(*package);
    vector_free(&finder->packages);
}

static void close_handles(struct split_unit *unit)
{
    dwarf_end(TAKE(unit->dwarf));
    elf_end(TAKE(unit->elf));
    free(TAKE(unit->shell));
}

void split_unit_close(struct split_unit *unit)
{
    if (!unit)
        return;
    close_handles(unit);
    if (unit->owns_file)
        dwarf_file_close(unit->file);
    free(unit);
}

static void make_shell(struct shell *shell)
{
    *shell = (struct shell){
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct shell, sections),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = COUNT_OF(shell->sections),
                   .e_shstrndx = SHOWN_SECTIONS + 1},
        .names = {"", ".debug_info.dwo", ".debug_abbrev.dwo", ".debug_str_offsets.dwo",
                  ".debug_str.dwo", ".debug_addr.dwo"},
    };
    for (uint32_t i = 1; i <= SHOWN_SECTIONS; i++)
        shell->sections[i] =
            (Elf64_Shdr){.sh_name = i * SECTION_NAME_SIZE, .sh_type = SHT_PROGBITS};
    shell->sections[SHOWN_SECTIONS + 1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                                       .sh_offset = offsetof(struct shell, names),
                                                       .sh_size = sizeof shell->names};
}

static bool show_to_libdw(struct split_unit *unit, const struct split_sections *sections,
                          struct cursor strings)
{
    /* Some versions of libdw hand out strings that run past the end of their section. */
    if (cursor_number_at(&strings, strings.size - 1, 1))
        return false;
    const struct cursor contents[SHOWN_SECTIONS] = {sections->info, sections->abbreviations,
                                                    sections->string_offsets, strings,
                                                    unit->ranges.addresses};
    unit->shell = allocate(1, sizeof *unit->shell);
    make_shell(unit->shell);
    unit->elf = elf_memory((char *)unit->shell, sizeof *unit->shell);
    for (size_t i = 0; i < SHOWN_SECTIONS; i++) {
        Elf_Data *data = elf_getdata(elf_getscn(unit->elf, i + 1), NULL);
        if (!data)
            return false;
        data->d_buf = (void *)contents[i].bytes;
        data->d_size = contents[i].size;
    }
    unit->dwarf = dwarf_begin_elf(unit->elf, DWARF_C_READ, NULL);
    return unit->dwarf;
}

static bool find_entry(struct split_unit *unit)
{
    for (Dwarf_Off offset = 0; dwarf_take_unit(unit->dwarf, &offset, &unit->entry);) {
        uint8_t type;
        uint64_t id;
        if (dwarf_cu_info(unit->entry.cu, NULL, &type, NULL, NULL, &id, NULL,
                          &unit->ranges.offset_size) == 0 &&
            type == DW_UT_split_compile && id == unit->id)
            return true;
    }
    return false;
}

/* With -fdebug-types-section, gcc gives each type a section of the same name before the unit's. */
static bool find_in(struct split_unit *unit, struct dwarf_file *file)
{
    if (!file || dwarf_file_changed(file))
        return false;
    struct split_sections sections = {
        dwarf_file_last_section(file, "info.dwo"),
        dwarf_file_last_section(file, "abbrev.dwo"),
        dwarf_file_last_section(file, "str_offsets.dwo"),
        dwarf_file_last_section(file, "rnglists.dwo"),
    };
    struct cursor index = dwarf_file_last_section(file, "cu_index");
    if ((index.size && !dwarf_package_narrow(index, unit->id, &sections)) ||
        !show_to_libdw(unit, &sections, dwarf_file_last_section(file, "str.dwo")) ||
        !find_entry(unit)) {
        close_handles(unit);
        return false;
    }
    unit->file = file;
    unit->info = sections.info;
    if (unit->ranges.version >= 5)
        unit->ranges.section = sections.range_lists;
    return true;
}

static struct dwarf_file *open_path(const struct split_finder *finder, const char *path)
{
    struct binary *binary = path[0] == '/' ? binary_open(finder->binary->root, path) : NULL;
    struct dwarf_file *file = binary ? dwarf_file_open_sections(binary) : NULL;
    binary_release(binary);
    return file;
}

static void add_package(struct split_finder *finder, const char *prefix, const char *path)
{
    AUTO_FREE char *whole = format_string("%s%s.dwp", prefix, path);
    struct dwarf_file *package = open_path(finder, whole);
    if (package)
        vector_push(&finder->packages, package);
}

static bool find_in_packages(struct split_unit *unit, struct split_finder *finder)
{
    if (!finder->has_looked_for_packages) {
        finder->has_looked_for_packages = true;
        add_package(finder, "", finder->binary->path);
        add_package(finder, DEBUG_FOLDER, finder->binary->path);
        if (finder->skeletons->binary != finder->binary)
            add_package(finder, "", finder->skeletons->binary->path);
    }
    vector_for_each (package, &finder->packages)
        if (find_in(unit, *package))
            return true;
    return false;
}

/* A relative path starts at the binary. */
static bool find_in_object(struct split_unit *unit, const struct split_finder *finder,
                           const char *folder, const char *name)
{
    const char *binary = finder->binary->path;
    folder = name[0] == '/' ? "/" : folder;
    int start = folder[0] == '/' ? 0 : (int)(base_name(binary) - binary);
    AUTO_FREE char *path =
        format_string("%.*s%.*s/%.*s", start, binary, PATH_MAX, folder, PATH_MAX, name);
    struct dwarf_file *file = open_path(finder, path);
    unit->owns_file = find_in(unit, file);
    if (!unit->owns_file)
        dwarf_file_close(file);
    return unit->owns_file;
}

static struct cursor part_from(struct dwarf_file *file, const char *section, uint32_t start)
{
    struct cursor whole = dwarf_file_last_section(file, section);
    return cursor_from(&whole, start, UINT64_MAX);
}

static bool read_skeleton(struct split_unit *unit, struct dwarf_file *file, Dwarf_Die *skeleton)
{
    struct range_lists *ranges = &unit->ranges;
    if (dwarf_cu_info(skeleton->cu, &ranges->version, NULL, NULL, NULL, &unit->id,
                      &ranges->address_size, NULL) != 0)
        return false;
    unsigned start = ranges->version < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base;
    ranges->addresses = part_from(file, "addr", dwarf_number(skeleton, start));
    ranges->section = part_from(file, "ranges", dwarf_number(skeleton, DW_AT_GNU_ranges_base));
    Dwarf_Attribute low;
    dwarf_formaddr(dwarf_attr(skeleton, DW_AT_low_pc, &low), &unit->base_address);
    return true;
}

const char *split_unit_name(Dwarf_Die *skeleton)
{
    return dwarf_text(skeleton, DW_AT_dwo_name) ?: dwarf_text(skeleton, DW_AT_GNU_dwo_name);
}

struct split_unit *split_unit_open(struct split_finder *finder, Dwarf_Die *skeleton)
{
    const char *name = split_unit_name(skeleton);
    if (!name)
        return NULL;
    const char *folder = dwarf_text(skeleton, DW_AT_comp_dir);
    struct split_unit *unit = allocate(1, sizeof *unit);
    if (read_skeleton(unit, finder->skeletons, skeleton) &&
        (find_in_packages(unit, finder) || (folder && find_in_object(unit, finder, folder, name)) ||
         find_in_object(unit, finder, ".", name) ||
         find_in_object(unit, finder, ".", base_name(name))))
        return unit;
    split_unit_close(unit);
    return NULL;
}

static uint64_t position_of_list(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
    struct cursor value =
        cursor_at(&unit->info, (uintptr_t)attribute->valp - (uintptr_t)unit->info.bytes);
    if (attribute->form == DW_FORM_rnglistx)
        return range_list_position(&unit->ranges, cursor_uleb(&value));
    return cursor_unsigned(&value, unit->ranges.offset_size);
}

ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *entry, ptrdiff_t next,
                            Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end)
{
    Dwarf_Attribute list;
    if (!dwarf_attr(entry, DW_AT_ranges, &list))
        return dwarf_ranges(entry, next, base, start, end);
    if (!next)
        *base = unit->base_address;
    uint64_t position = next ? (uint64_t)next - FIRST_POSITION : position_of_list(unit, &list);
    return range_list_next(&unit->ranges, &position, base, start, end)
               ? (ptrdiff_t)(position + FIRST_POSITION)
               : 0;
}
