/* Decides whether a command is traced by probes or by hooks. */
#include "base/system.h"
#include "sources/probes/calls/plan.h"
#include "sources/probes/sources.h"
#include "sources/probes/target_files.h"
#include "sources/target/program.h"
#include "symbols/elf/dynamic_segment.h"
#include "symbols/elf/sections.h"

static bool calls_hooks(const struct binary *binary)
{
    static const char *const hooks[] = {"__cyg_profile_func_enter", "mcount", "_mcount",
                                        "__fentry__"};
    CLEANUP(elf_end_indirect) Elf *elf = elf_open(binary->descriptor);
    Elf_Data *symbols;
    Elf_Data *names;
    if (!elf || !dynamic_segment_symbols(elf, &symbols, &names))
        return false;
    struct cursor text = cursor_over(names->d_buf, names->d_size);
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(symbols, i, &symbol); i++) {
        struct cursor name = cursor_at(&text, symbol.st_name);
        if (symbol.st_shndx == SHN_UNDEF &&
            equals_any(cursor_string(&name), hooks, COUNT_OF(hooks)))
            return true;
    }
    return false;
}

/* Their business is to run other code, which may have hooks. */
static bool is_launcher(const struct binary *program)
{
    static const char *const names[] = {"bash",  "busybox", "cmake", "ctest", "dash",
                                        "gmake", "ksh*",    "make",  "ninja", "sh",
                                        "sudo",  "xargs",   "zsh*"};
    static const char of_dotnet[] = "hostfxr";
    CLEANUP(elf_end_indirect) Elf *elf = elf_open(program->descriptor);
    struct cursor constants = section_bytes(elf ? section_named(elf, ".rodata") : NULL);
    return matches_any(base_name(program->path), names, COUNT_OF(names)) ||
           (constants.size &&
            memmem(constants.bytes, constants.size, of_dotnet, strlen(of_dotnet)));
}

static bool has_match(struct binary *binary, const glob_list *patterns)
{
    struct code_file *code = patterns->count ? code_file_new(binary) : NULL;
    AUTO_FREE function_list found = code ? choose_functions(code, patterns) : (function_list){0};
    code_file_free(code);
    return found.count;
}

/*
 * The command may only start another that has hooks. Almost any wildcard matches
 * something in the system's libraries, so there only a whole name counts.
 */
bool command_needs_probes(const struct source_request *request)
{
    const glob_list *patterns = &request->tracing.only;
    if (!patterns->count || command_may_run_interpreter(request->command))
        return false;
    CLEANUP(target_files_free) target_file_list files = target_files_of(request);
    vector_for_each (file, &files)
        if (calls_hooks(file->mapped.binary) ||
            (file->is_program && is_launcher(file->mapped.binary)))
            return false;
    AUTO_FREE glob_list names = {0};
    vector_for_each (pattern, patterns)
        if (!strpbrk(*pattern, "*?["))
            vector_push(&names, *pattern);
    vector_for_each (file, &files)
        if (has_match(file->mapped.binary,
                      is_system_library(file->mapped.binary) ? &names : patterns))
            return true;
    return false;
}
