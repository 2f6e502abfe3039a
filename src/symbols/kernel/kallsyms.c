#include "symbols/kernel/kallsyms.h"

#include "base/map.h"
#include "base/seccomp_probe.h"
#include "base/system.h"
#include "symbols/names.h"
#include "symbols/spans.h"

#include <bpf/bpf.h>
#include <sys/syscall.h>

enum {
    SMALLEST_PAGE = 4096,
    BPF_CHUNK = 64,          /* JIT code is allocated in multiples of this */
    BPF_FUNCTIONS_MAX = 256, /* the kernel's limit for one program */
};

/* What bounds the code outside the kernel proper. */
struct extents {
    struct spans modules;
    struct map bpf_lengths;
};

void kallsyms_free(struct kallsyms *table)
{
    buffer_free(&table->text);
    vector_free(&table->entries);
    *table = (struct kallsyms){0};
}

/* An assembler's label, which may lie inside a function. */
static bool is_label(const char *name)
{
    return !name[0] || name[0] == '$' || name[0] == '.';
}

bool kallsyms_is_padding(const char *name)
{
    return starts_with(name, "__pfx_") || starts_with(name, "__cfi_");
}

/* Padding, and the ends of sections. */
static bool names_no_code(const char *name)
{
    if (name[0] != '_')
        return false;
    return kallsyms_is_padding(name) || ends_with(name, "_text_end") ||
           strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0;
}

static void note_landmark(struct kallsyms *table, const char *name, uint64_t address)
{
    if (strcmp(name, "_stext") == 0)
        table->text_start = address;
    else if (strcmp(name, "_etext") == 0)
        table->text_end = address;
    else if (strcmp(name, "_sinittext") == 0)
        table->init_start = address;
    else if (strcmp(name, "_einittext") == 0)
        table->init_end = address;
}

/* As strtoull() does, in a third of its time, which counts for 200,000 lines. */
static uint64_t parse_address(char *text, char **end)
{
    uint64_t address = 0;
    for (unsigned digit;; text++, address = address << 4 | digit) {
        digit = (uint8_t)*text - '0';
        if (digit > 9) {
            digit = ((uint8_t)*text | ' ') - 'a' + 10;
            if (digit < 10 || digit > 15)
                break;
        }
    }
    *end = text;
    return address;
}

/* "ADDRESS TYPE NAME", and a tab and "[MODULE]" if it is in one. */
static void parse_line(struct kallsyms *table, char *line)
{
    char *next;
    struct kallsyms_entry entry = {.start = parse_address(line, &next)};
    if (!entry.start || next[0] != ' ' || !next[1] || next[2] != ' ')
        return;
    char *name = next + 3;
    if (is_label(name))
        return;
    char *end = name + strcspn(name, "\t ");
    if (*end && end[1] == '[')
        entry.module = end + 1;
    *end = '\0';
    if (!entry.module && name[0] == '_')
        note_landmark(table, name, entry.start);
    if (strchr("tTwW", next[1]) && !names_no_code(name))
        entry.name = name;
    vector_push(&table->entries, entry);
}

/* "NAME SIZE USERS DEPENDENCIES STATE ADDRESS" */
static void read_modules(const char *kallsyms_path, struct spans *modules)
{
    AUTO_FREE char *path = format_string(
        "%.*smodules", (int)(base_name(kallsyms_path) - kallsyms_path), kallsyms_path);
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!read_file(path, &text))
        return;
    char *rest = buffer_text(&text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *address = strstr(line, " 0x");
        uint64_t start = address ? strtoull(address, NULL, 16) : 0;
        uint64_t size = strtoull(strchrnul(line, ' '), NULL, 10);
        if (start)
            spans_add(modules, (struct span){.start = start, .end = start + size});
    }
    spans_flatten(modules);
}

/* The listing does not say how long a BPF function is. To ask takes CAP_SYS_ADMIN. */
static void read_bpf_lengths(uint32_t id, struct map *lengths)
{
    uint64_t starts[BPF_FUNCTIONS_MAX] = {0};
    uint32_t sizes[BPF_FUNCTIONS_MAX] = {0};
    struct bpf_prog_info info = {.nr_jited_ksyms = BPF_FUNCTIONS_MAX,
                                 .jited_ksyms = (uintptr_t)starts,
                                 .nr_jited_func_lens = BPF_FUNCTIONS_MAX,
                                 .jited_func_lens = (uintptr_t)sizes};
    uint32_t info_size = sizeof info;
    AUTO_CLOSE int program = bpf_prog_get_fd_by_id(id);
    if (program < 0 || bpf_obj_get_info_by_fd(program, &info, &info_size) != 0)
        return;
    for (size_t i = 0; i < BPF_FUNCTIONS_MAX && starts[i] && sizes[i]; i++)
        map_insert(lengths, starts[i])->number = sizes[i];
}

static bool is_section_start(const char *name)
{
    return name[0] == '_' && (ends_with(name, "text_start") || ends_with(name, "_text") ||
                              strcmp(name, "_stext") == 0 || strcmp(name, "_sinittext") == 0);
}

/* A system call has an alias for each way in, and this is the one that native programs take. */
static bool is_native_system_call(const char *name)
{
    return starts_with(name, "__x64_sys_") || starts_with(name, "__arm64_sys_");
}

bool kallsyms_is_function(const char *name)
{
    return !is_label(name) && !names_no_code(name) && !is_section_start(name);
}

static bool is_better_alias(const char *name, const char *other)
{
    if (!name || !other)
        return name != NULL;
    if (is_section_start(name) != is_section_start(other))
        return is_section_start(other);
    if (is_native_system_call(name) != is_native_system_call(other))
        return is_native_system_call(name);
    return name_compare_aliases(name, other) < 0;
}

/* The kernel proper comes first and is in order, so only what follows it needs sorting. */
static void sort_entries(struct kallsyms *table)
{
    struct kallsyms_entry *entries = table->entries.items;
    size_t count = table->entries.count;
    size_t sorted = 1;
    while (sorted < count && entries[sorted - 1].start <= entries[sorted].start)
        sorted++;
    uint64_t lowest = UINT64_MAX;
    for (size_t i = sorted; i < count; i++)
        lowest = min_u64(lowest, entries[i].start);
    if (sorted >= count)
        return;
    while (sorted && entries[sorted - 1].start > lowest)
        sorted--;
    sort_by_key(entries + sorted, count - sorted, sizeof *entries,
                offsetof(struct kallsyms_entry, start));
}

static void keep_best_aliases(struct kallsyms *table)
{
    struct kallsyms_entry *kept = table->entries.items;
    size_t count = 0;
    vector_for_each (entry, &table->entries) {
        if (count == 0 || kept[count - 1].start != entry->start)
            kept[count++] = *entry;
        else if (is_better_alias(entry->name, kept[count - 1].name))
            kept[count - 1] = *entry;
    }
    table->entries.count = count;
}

static uint64_t next_multiple(uint64_t address, uint64_t alignment)
{
    return (address | (alignment - 1)) + 1;
}

/* How far a function can reach if no symbol comes first. `next` may be NULL. */
static uint64_t limit_of(const struct kallsyms *table, const struct extents *extents,
                         const struct kallsyms_entry *entry, const struct kallsyms_entry *next)
{
    if (!entry->module) {
        if (entry->start < table->text_end)
            return table->text_end;
        if (entry->start >= table->init_start && entry->start < table->init_end)
            return table->init_end;
        return !table->text_end && next && !next->module ? next->start : entry->start;
    }
    if (strcmp(entry->module, BPF_MODULE_NAME) == 0) {
        const union map_value *length = map_find(&extents->bpf_lengths, entry->start);
        return length ? entry->start + length->number : next_multiple(entry->start, BPF_CHUNK);
    }
    const struct span *module = spans_find(&extents->modules, entry->start);
    if (module)
        return module->end;
    /* Pages of probes and trampolines are listed like a module, but lie anywhere. */
    if (next && next->module && strcmp(next->module, entry->module) == 0 &&
        !starts_with(entry->module, "[__builtin__"))
        return next->start;
    return next_multiple(entry->start, SMALLEST_PAGE);
}

static void set_ends(struct kallsyms *table, const struct extents *extents)
{
    size_t count = 0;
    for (size_t i = 0; i < table->entries.count; i++) {
        struct kallsyms_entry entry = table->entries.items[i];
        const struct kallsyms_entry *next =
            i + 1 < table->entries.count ? &table->entries.items[i + 1] : NULL;
        if (!entry.name)
            continue;
        entry.end =
            min_u64(limit_of(table, extents, &entry, next), next ? next->start : UINT64_MAX);
        table->entries.items[count++] = entry;
    }
    table->entries.count = count;
}

void kallsyms_read(struct kallsyms *table, const char *path)
{
    bool is_live = !path;
    path = is_live ? "/proc/kallsyms" : path;
    if (!read_file(path, &table->text))
        return;
    char *rest = buffer_text(&table->text);
    for (char *line; (line = strsep(&rest, "\n"));)
        parse_line(table, line);
    sort_entries(table);
    keep_best_aliases(table);

    struct extents extents = {0};
    read_modules(path, &extents.modules);
    for (uint32_t id = 0; is_live && seccomp_spares(SYS_bpf) && bpf_prog_get_next_id(id, &id) == 0;)
        read_bpf_lengths(id, &extents.bpf_lengths);
    set_ends(table, &extents);
    spans_free(&extents.modules);
    map_free(&extents.bpf_lengths);
}

const struct kallsyms_entry *kallsyms_find(const struct kallsyms *table, uint64_t address)
{
    return vector_find_range(&table->entries, address);
}
