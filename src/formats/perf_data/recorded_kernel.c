#include "formats/perf_data/recorded_kernel.h"

#include "base/system.h"
#include "resolve/offline/file_finder.h"

#include <elf.h>
#include <stdio.h>

#define RUNNING_LISTING "/proc/kallsyms"

enum {
    SMALLEST_PAGE = 4096,
    MODULES_MAX = 8192,
};

static void running_build_id(char text[BUILD_ID_TEXT_SIZE])
{
    text[0] = '\0';
    CLEANUP(buffer_free) struct buffer file = {0};
    read_file("/sys/kernel/notes", &file);
    for (struct cursor notes = cursor_over(file.bytes, file.size); cursor_remaining(&notes);) {
        uint32_t name_size = cursor_u32(&notes);
        uint32_t size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        struct cursor name = cursor_slice(&notes, name_size + -name_size % 4);
        const void *contents = cursor_bytes(&notes, (uint64_t)size + -size % 4);
        if (contents && type == NT_GNU_BUILD_ID && strcmp(cursor_string(&name), "GNU") == 0)
            build_id_text(contents, size, text);
    }
}

static bool is_running(const char *build_id)
{
    char running[BUILD_ID_TEXT_SIZE];
    running_build_id(running);
    return strcmp(running, build_id) == 0;
}

/* 0 if it is not listed. A table of functions does not keep such markers. */
static uint64_t address_of(const char *path, const char *symbol)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    uint64_t found = 0;
    for (char line[1024]; !found && fgets(line, sizeof line, file);) {
        line[strcspn(line, "\r\n")] = '\0';
        const char *name = strrchr(line, ' ');
        if (name && strcmp(name + 1, symbol) == 0)
            found = strtoull(line, NULL, 16);
    }
    fclose(file);
    return found;
}

static bool read_listing(struct recorded_kernel *kernel, const char *path)
{
    kallsyms_free(&kernel->listing);
    kallsyms_read(&kernel->listing, path);
    vector_for_each (entry, &kernel->listing.entries) {
        if (!entry->module)
            continue;
        const char *module = string_pool_intern(&kernel->strings, entry->module);
        union map_value *start = map_insert(&kernel->module_starts, (uintptr_t)module);
        start->number = start->number ? start->number : entry->start;
    }
    return kernel->listing.entries.count > 0;
}

static bool use_listing(struct recorded_kernel *kernel, const char *path)
{
    uint64_t listed = kernel->reference ? address_of(path, kernel->reference) : 0;
    kernel->slide = kernel->reference ? kernel->reference_address - listed : 0;
    if ((kernel->reference && !listed) || kernel->slide % SMALLEST_PAGE)
        return false;
    if (listed && strcmp(path, RUNNING_LISTING) == 0)
        kernel->lookup = address_lookup_new();
    return kernel->lookup || read_listing(kernel, path);
}

/*
 * Without a build id, the host, the release and the kernel's address must all be ours. Where that
 * address is random, they single out one boot. Elsewhere the recording's age has to.
 */
static bool is_of_this_boot(const struct recorded_kernel *kernel)
{
    uint64_t booted_at = clock_nanoseconds(CLOCK_REALTIME) - clock_nanoseconds(CLOCK_BOOTTIME);
    uint64_t written_at = kernel->metadata->provenance.written_at;
    return kernel->reference && provenance_is_this_host(&kernel->metadata->provenance) &&
           (!written_at || written_at > booted_at) &&
           address_of(RUNNING_LISTING, kernel->reference) == kernel->reference_address;
}

/* `perf record --kcore` writes a folder, with a copy of the listing beside the file `data`. */
static bool use_own_listing(struct recorded_kernel *kernel)
{
    const char *input = kernel->input_path;
    if (!input || strcmp(base_name(input), "data") != 0)
        return false;
    AUTO_FREE char *path =
        format_string("%.*skcore_dir/kallsyms", (int)(base_name(input) - input), input);
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && use_listing(kernel, path);
}

/* The running kernel comes before the cache, whose copy may have another boot's modules. */
static enum kernel_fault find_listing(struct recorded_kernel *kernel)
{
    const char *build_id =
        kernel->build_id ? kernel->build_id : metadata_build_id(kernel->metadata, KERNEL_PATH);
    const char *given = kernel->options->kallsyms;
    if (given) {
        bool is_other = *build_id && strcmp(given, RUNNING_LISTING) == 0 && !is_running(build_id);
        return !is_other && use_listing(kernel, given) ? KERNEL_SOUND : KERNEL_LISTING_UNFIT;
    }
    if (use_own_listing(kernel))
        return KERNEL_SOUND;
    if (!*build_id && is_of_this_boot(kernel) && use_listing(kernel, RUNNING_LISTING))
        return KERNEL_SOUND;
    if (!*build_id || !kernel->reference)
        return KERNEL_NOT_IDENTIFIED;
    if (is_running(build_id) && use_listing(kernel, RUNNING_LISTING))
        return KERNEL_SOUND;
    AUTO_FREE char *cached = build_id_cache_find(kernel->options->symfs, build_id, "kallsyms");
    return cached && use_listing(kernel, cached) ? KERNEL_SOUND : KERNEL_NOT_FOUND;
}

static const struct recorded_module *module_at(const struct recorded_kernel *kernel,
                                               uint64_t address)
{
    for (size_t i = kernel->modules.count; i-- > 0;) {
        const struct recorded_module *module = &kernel->modules.items[i];
        if (module->start <= address && address < module->end)
            return module;
    }
    return NULL;
}

/* A module starts on a page, with its code. */
static const struct kallsyms_entry *find_in_module(struct recorded_kernel *kernel,
                                                   const struct recorded_module *module,
                                                   uint64_t address)
{
    const union map_value *start = map_find(&kernel->module_starts, (uintptr_t)module->name);
    if (!start || start->number - module->start >= SMALLEST_PAGE) {
        kernel->fault = kernel->fault ? kernel->fault : KERNEL_MODULE_MOVED;
        return NULL;
    }
    const struct kallsyms_entry *entry = kallsyms_find(&kernel->listing, address);
    return entry && entry->module && strcmp(entry->module, module->name) == 0 ? entry : NULL;
}

static const struct kallsyms_entry *find_in_kernel(const struct recorded_kernel *kernel,
                                                   uint64_t address)
{
    const struct kallsyms_entry *entry = kallsyms_find(&kernel->listing, address - kernel->slide);
    return entry && !entry->module ? entry : NULL;
}

struct kernel_symbol recorded_kernel_name(struct recorded_machine *machine, uint64_t address)
{
    struct recorded_kernel *kernel = CONTAINER_OF(machine, struct recorded_kernel, machine);
    if (!kernel->has_searched)
        kernel->fault = find_listing(kernel);
    kernel->has_searched = true;
    struct kallsyms_entry answer;
    if (address - kernel->reference_address < kernel->text_size &&
        address_lookup_ask(kernel->lookup, address - kernel->slide, &answer) && !answer.module)
        return kernel_symbol_of(&kernel->strings, &answer);
    /* Only the listing can tell, unless a broken chain has led to a null pointer. */
    if (kernel->lookup && address + 1 > SMALLEST_PAGE) {
        address_lookup_free(TAKE(kernel->lookup));
        read_listing(kernel, RUNNING_LISTING);
    }
    const struct kallsyms_entry *entry = find_in_kernel(kernel, address);
    const struct recorded_module *module = entry ? NULL : module_at(kernel, address);
    if (module)
        entry = find_in_module(kernel, module, address);
    return kernel_symbol_of(
        &kernel->strings,
        entry ?: &(struct kallsyms_entry){.module = module ? module->name : NULL});
}

void recorded_kernel_free(struct recorded_kernel *kernel)
{
    vector_free(&kernel->modules);
    address_lookup_free(kernel->lookup);
    kallsyms_free(&kernel->listing);
    map_free(&kernel->module_starts);
    string_pool_free(&kernel->strings);
}

/* "/lib/modules/6.1/snd-pcm.ko.xz" is "[snd_pcm]". */
static const char *module_name(struct recorded_kernel *kernel, const char *path)
{
    const char *file = base_name(path) + (path[0] == '[');
    AUTO_FREE char *name = format_string("[%.*s]", (int)strcspn(file, ".]"), file);
    for (char *dash; (dash = strchr(name, '-'));)
        *dash = '_';
    return string_pool_intern(&kernel->strings, name);
}

/* Old recorders let the last module reach to the end of memory, and so over the kernel. */
static void add_module(struct recorded_kernel *kernel, const struct memory_mapping *mapping)
{
    struct recorded_module module = {mapping->start,
                                     mapping->start + min_u64(mapping->size, ~mapping->start),
                                     module_name(kernel, mapping->path)};
    if (module.start < kernel->reference_address)
        module.end = min_u64(module.end, kernel->reference_address);
    vector_push(&kernel->modules, module);
}

void recorded_kernel_map(struct recorded_kernel *kernel, const struct memory_mapping *mapping)
{
    if (!starts_with(mapping->path, KERNEL_PATH)) {
        bool is_module = mapping->path[0] == '[' || strstr(mapping->path, ".ko");
        if (is_module && kernel->modules.count < MODULES_MAX)
            add_module(kernel, mapping);
        return;
    }
    if (mapping->build_id[0])
        kernel->build_id = string_pool_intern(&kernel->strings, mapping->build_id);
    /* The path ends in the name of a symbol, and the offset is its address unless it was hidden. */
    const char *reference = mapping->path + strlen(KERNEL_PATH);
    if (*reference && mapping->file_offset) {
        kernel->reference = string_pool_intern(&kernel->strings, reference);
        kernel->reference_address = mapping->file_offset;
        kernel->text_size = mapping->size;
    }
}
