#include "runtimes/jit/registered_code.h"

#include "base/system.h"
#include "process/task_memory.h"
#include "runtimes/jit/process.h"
#include "symbols/elf/sections.h"

#define READING_INTERVAL (10 * MILLISECOND)

enum {
    OBJECTS_MAX = 65536,
    SIZE_OF_ALL_MAX = 256 << 20,
    SEARCH_DOUBLINGS_MAX = 12,
};

/* As GDB's manual has them. */
struct jit_descriptor {
    uint32_t version, action;
    uintptr_t relevant_entry, first_entry;
};

struct jit_code_entry {
    uintptr_t next, previous, address;
    uint64_t size;
};

void registered_code_forget_ids(struct registered_code *code)
{
    map_free_with_values(&code->locations);
}

void registered_code_free(struct registered_code *code)
{
    registered_code_forget_ids(code);
    map_for_each (entry, &code->names)
        jit_name_free(entry->value.pointer);
    map_free_with_values(&code->names);
    map_for_each (entry, &code->objects)
        debug_object_free(entry->value.pointer);
    map_free(&code->objects);
    vector_free(&code->functions);
}

/* llvmlite has LLVM inside it, and does not export the symbol. */
static uint64_t descriptor_in(const struct binary *binary)
{
    CLEANUP(elf_end_indirect) Elf *elf = elf_open(binary->descriptor);
    Elf_Scn *table = section_of_type(elf, SHT_SYMTAB) ?: section_of_type(elf, SHT_DYNSYM);
    Elf_Data *symbols = section_data(table);
    GElf_Shdr header;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
        if (symbol.st_size == sizeof(struct jit_descriptor) && symbol.st_shndx &&
            gelf_getshdr(table, &header) &&
            strcmp(elf_strptr(elf, header.sh_link, symbol.st_name) ?: "",
                   "__jit_debug_descriptor") == 0)
            return symbol.st_value;
    return 0;
}

static uint64_t find_descriptor(const struct jit_process *process)
{
    static const char *const libraries[] = {"libllvmlite.", "libLLVM"};
    if (process->parent && process->parent->registered.descriptor)
        return process->parent->registered.descriptor;
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    procfs_read_mappings(process->pid, procfs_live_thread(process->pid), &list);
    uint64_t found = 0;
    vector_for_each (mapping, &list.mappings) {
        if (found || !starts_with_any(base_name(mapping->path), libraries, COUNT_OF(libraries)))
            continue;
        struct binary *binary = binary_open(process->root, mapping->path);
        uint64_t start;
        if (binary && binary_address_of(binary, mapping->file_offset, mapping->size, &start) &&
            (found = descriptor_in(binary)))
            found += mapping->start - start;
        binary_release(binary);
    }
    return found;
}

/* The newest object comes first. Numba frees none. */
static void read_new_objects(struct registered_code *code, int32_t pid)
{
    struct jit_descriptor descriptor = {0};
    read_task_memory(pid, &descriptor, sizeof descriptor, code->descriptor);
    size_t known = code->functions.count;
    struct jit_code_entry entry;
    for (uint64_t next = descriptor.version == 1 ? descriptor.first_entry : 0;
         next && !map_find(&code->objects, next) && code->objects.count < OBJECTS_MAX &&
         read_task_memory(pid, &entry, sizeof entry, next) == sizeof entry &&
         entry.size <= SIZE_OF_ALL_MAX - code->size;
         next = entry.next) {
        struct buffer bytes = {0};
        void *room = buffer_extend(&bytes, (size_t)entry.size);
        bytes.size = read_task_memory(pid, room, bytes.size, entry.address);
        code->size += entry.size;
        map_insert(&code->objects, next)->pointer = debug_object_new(bytes, &code->functions);
    }
    if (code->functions.count > known)
        vector_sort_by(&code->functions, start);
}

static void catch_up(struct jit_process *process)
{
    struct registered_code *code = &process->registered;
    uint64_t now = kernel_clock();
    if (now < code->next_reading)
        return;
    code->descriptor = code->descriptor ?: find_descriptor(process);
    code->searches = code->descriptor ? 0 : min_u64(code->searches + 1, SEARCH_DOUBLINGS_MAX);
    code->next_reading = now + (READING_INTERVAL << code->searches);
    if (code->descriptor)
        read_new_objects(code, process->pid);
}

static struct jit_name *name_of(struct jit_process *process, const struct debug_function *function)
{
    struct map *names = &process->registered.names;
    struct jit_name *name = map_find_or_add(names, function->start, sizeof *name);
    if (name->name.size)
        return name;
    name->kind = CODE_JIT;
    process->interpreter.interpreter->runtime->interpreter->name_compiled(
        process->pid, process->interpreter, function->symbol, name);
    struct debug_place place = debug_object_locate(function->object, function->start);
    if (place.file && !name->file.size) {
        buffer_add_string(&name->file, place.file);
        name->line = place.first_line;
    }
    return name;
}

struct location registered_code_locate(struct jit_process *process, uint64_t address)
{
    struct registered_code *code = &process->registered;
    const struct location *known = map_pointer(&code->locations, address);
    if (known || !process->interpreter.interpreter || !process->has_facts)
        return known ? *known : (struct location){0};
    if (!vector_find_range(&code->functions, address))
        catch_up(process);
    const struct debug_function *function = vector_find_range(&code->functions, address);
    if (!function)
        return (struct location){0};
    struct profile *profile = process->table->profile;
    struct function named = jit_name_function(name_of(process, function), profile);
    struct location location = {profile_add_function(profile, &named),
                                debug_object_locate(function->object, address).line,
                                profile_intern(profile, named.file)};
    map_insert(&code->locations, address)->pointer = copy_bytes(&location, sizeof location);
    return location;
}
