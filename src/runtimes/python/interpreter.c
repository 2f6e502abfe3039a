#include "runtimes/python/interpreter.h"

#include "base/cursor.h"
#include "process/task_memory.h"
#include "runtimes/python/collector.h"
#include "runtimes/python/versions.h"
#include "symbols/elf/dynamic_segment.h"
#include "unwind/table.h"

#include <gelf.h>

#define LOOP_NAME "_PyEval_EvalFrameDefault"

enum {
    /* This runs for every mapped file while samples wait, so a huge table is not searched. */
    STRING_TABLE_SIZE_MAX = 32 << 20
};

struct wanted_symbols {
    GElf_Sym loop, runtime, version, code_type;
    uint32_t apparent_version;
};

/* Py_Version came with 3.11. An older version shows in the newest function that it has. */
static uint32_t version_that_added(const char *name)
{
    static const struct {
        const char *name;
        uint32_t version;
    } landmarks[] = {
        {"PyCode_NewWithPosOnlyArgs", 0x030800f0},
        {"PyFrame_GetCode", 0x030900f0},
        {"PyIter_Send", 0x030a00f0},
        {"PyFrame_GetLocals", 0x030b0000}, /* without its Py_Version it counts as unknown */
    };
    for (size_t i = 0; i < COUNT_OF(landmarks); i++)
        if (strcmp(landmarks[i].name, name) == 0)
            return landmarks[i].version;
    return 0;
}

static void search_table(Elf_Data *symbols, const Elf_Data *strings, struct wanted_symbols *wanted)
{
    if (!strings || !strings->d_buf || strings->d_size > STRING_TABLE_SIZE_MAX ||
        !memmem(strings->d_buf, strings->d_size, LOOP_NAME, sizeof LOOP_NAME))
        return;
    struct cursor names = cursor_over(strings->d_buf, strings->d_size);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        if (symbol.st_shndx == SHN_UNDEF)
            continue;
        struct cursor at_name = cursor_at(&names, symbol.st_name);
        const char *name = cursor_string(&at_name);
        if (strcmp(name, LOOP_NAME) == 0)
            wanted->loop = symbol;
        else if (strcmp(name, "_PyRuntime") == 0)
            wanted->runtime = symbol;
        else if (strcmp(name, "Py_Version") == 0)
            wanted->version = symbol;
        else if (strcmp(name, "PyCode_Type") == 0)
            wanted->code_type = symbol;
        else
            wanted->apparent_version =
                (uint32_t)max_u64(wanted->apparent_version, version_that_added(name));
    }
}

/* A stripped file does not name the cold part, but the loop branches into it. */
static uint64_t find_cold_part(const struct binary *binary, struct unwind_table *table,
                               struct cursor loop)
{
    const struct architecture *architecture = architecture_of_machine(binary->machine);
    uint64_t inside =
        table && architecture->find_cold_code ? architecture->find_cold_code(loop) : 0;
    return inside ? unwind_table_site(table, inside, false)->function_start : 0;
}

struct interpreter *python_interpreter_of(struct binary *binary)
{
    CLEANUP(elf_end_indirect) Elf *elf = elf_open(binary->descriptor);
    struct wanted_symbols wanted = {0};
    GElf_Shdr header;
    /* Only a program, which has an entry point, can embed Python without exporting it. */
    for (Elf_Scn *section = NULL;
         !wanted.runtime.st_value && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_DYNSYM || (header.sh_type == SHT_SYMTAB && binary->entry)))
            search_table(elf_getdata(section, NULL),
                         elf_rawdata(elf_getscn(elf, header.sh_link), NULL), &wanted);
    /* A library that was read out of a process has no sections. */
    Elf_Data *symbols;
    Elf_Data *strings;
    if (elf && !elf_nextscn(elf, NULL) && dynamic_segment_symbols(elf, &symbols, &strings))
        search_table(symbols, strings, &wanted);
    if (!wanted.loop.st_value)
        return NULL;

    struct python_interpreter *python = allocate(1, sizeof *python);
    struct cursor version =
        binary_bytes_at(binary, elf, wanted.version.st_value, wanted.version.st_size);
    python->version = version.size ? cursor_u32(&version) : wanted.apparent_version;
    python->code_type = wanted.code_type.st_value;
    unsigned word_size = gelf_getclass(elf) == ELFCLASS64 ? 8 : 4;
    bool has_layout = wanted.runtime.st_value && (word_size == 8 || binary->machine == EM_ARM) &&
                      python_layout_of(python->version, word_size,
                                       binary_bytes_at(binary, elf, wanted.runtime.st_value,
                                                       wanted.runtime.st_size),
                                       &python->layout);
    struct unwind_table *table = unwind_table_new(binary);
    python->base = (struct interpreter){
        .runtime = &python_runtime,
        .is_known_version = has_layout,
        .can_be_walked = has_layout && word_size == sizeof(void *),
        .state = wanted.runtime.st_value,
        .state_size = wanted.runtime.st_size,
        .loop_start =
            wanted.loop.st_value & (binary->machine == EM_ARM ? ~UINT64_C(1) : UINT64_MAX),
        .loop_size = wanted.loop.st_size,
        .cold_loop_start = find_cold_part(
            binary, table, binary_bytes_at(binary, elf, wanted.loop.st_value, wanted.loop.st_size)),
    };
    python_find_collector(binary, elf, table, &python->base);
    unwind_table_free(table);
    return &python->base;
}

static uint64_t read_pointer(int32_t pid, uint64_t address)
{
    uintptr_t pointer = 0;
    read_task_memory(pid, &pointer, sizeof pointer, address);
    return pointer;
}

/*
 * Where a program has merely mapped the file, anything may lie in the place of the runtime, and
 * much of that is pointers to pointers. But a thread state points back to its interpreter.
 */
bool python_has_started(const struct region *region, int32_t pid)
{
    const struct python_interpreter *python = python_of(region->image->interpreter);
    const struct python_layout *layout = &python->layout;
    uint64_t first =
        read_pointer(pid, python->base.state + region->bias + layout->runtime_interpreters);
    uint64_t thread = read_pointer(pid, first + layout->interpreter_threads);
    return thread && read_pointer(pid, thread + layout->thread_next + layout->word_size) == first;
}

struct known_python known_python_of(struct known_interpreter known)
{
    const struct interpreter *interpreter = known.interpreter;
    if (!interpreter || interpreter->runtime != &python_runtime)
        return (struct known_python){0};
    const struct python_interpreter *python = python_of(interpreter);
    return (struct known_python){
        {.runtime = interpreter->state + known.bias,
         .code_type = python->code_type ? python->code_type + known.bias : 0,
         .layout = python->layout},
        interpreter->state_size,
        known.code_generation};
}

struct runtime_section python_section(const struct capture_record *record, const void *entries)
{
    if (!(record->flags & CAPTURE_PYTHON_FOUND))
        return (struct runtime_section){0};
    return (struct runtime_section){&python_runtime, record->python_runtime, entries,
                                    record->python_count, record->flags & CAPTURE_HOLDS_GIL};
}
