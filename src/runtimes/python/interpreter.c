#include "runtimes/python/interpreter.h"

#include "base/cursor.h"
#include "runtimes/python/versions.h"

#include <gelf.h>

#define LOOP_NAME "_PyEval_EvalFrameDefault"

enum {
    /* This runs for every mapped file while samples wait, so a huge table is not searched. */
    STRING_TABLE_SIZE_MAX = 32 << 20
};

struct wanted_symbols {
    GElf_Sym loop, runtime, version;
};

static void search_table(Elf *elf, Elf_Scn *section, const GElf_Shdr *header,
                         struct wanted_symbols *wanted)
{
    const Elf_Data *strings = elf_rawdata(elf_getscn(elf, header->sh_link), NULL);
    if (!strings || !strings->d_buf || strings->d_size > STRING_TABLE_SIZE_MAX ||
        !memmem(strings->d_buf, strings->d_size, LOOP_NAME, sizeof LOOP_NAME))
        return;
    struct cursor names = cursor_over(strings->d_buf, strings->d_size);
    Elf_Data *symbols = elf_getdata(section, NULL);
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
    }
}

static uint32_t read_version(const struct binary *binary, Elf *elf, const GElf_Sym *symbol)
{
    struct cursor bytes = binary_segment_around(binary, elf, symbol->st_value);
    bytes = cursor_at(&bytes, symbol->st_value - bytes.origin);
    return (uint32_t)cursor_unsigned(&bytes, symbol->st_size);
}

struct python_interpreter *python_interpreter_of(const struct binary *binary)
{
    CLEANUP(elf_end_indirect) Elf *elf = elf_open(binary->descriptor);
    struct wanted_symbols wanted = {0};
    GElf_Shdr header;
    /* Only a program, which has an entry point, can embed Python without exporting it. */
    for (Elf_Scn *section = NULL;
         !wanted.runtime.st_value && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_DYNSYM || (header.sh_type == SHT_SYMTAB && binary->entry)))
            search_table(elf, section, &header, &wanted);
    if (!wanted.loop.st_value)
        return NULL;

    struct python_interpreter *interpreter = allocate(1, sizeof *interpreter);
    interpreter->version = read_version(binary, elf, &wanted.version);
    interpreter->runtime = wanted.runtime.st_value;
    interpreter->loop_start = wanted.loop.st_value;
    interpreter->loop_size = wanted.loop.st_size;
    interpreter->supported = interpreter->runtime && gelf_getclass(elf) == ELFCLASS64 &&
                             python_layout_of(interpreter->version, &interpreter->layout);
    return interpreter;
}
