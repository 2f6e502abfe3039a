/* The functions of one binary: finds them by name or by address, and cuts them into instructions.
 */
#pragma once

#include "analysis/filter/filters.h"
#include "base/map.h"
#include "base/string_pool.h"
#include "sources/probes/code/instruction.h"
#include "symbols/elf/elf_symbols.h"
#include "symbols/elf/go_functions.h"
#include "unwind/table.h"

struct code_file {
    struct binary *binary;
    Elf *elf;
    struct unwind_table *table;
    struct go_functions *go;    /* or NULL */
    struct elf_symbols symbols; /* of functions, by address */
    struct binary *debug_file;  /* or NULL */
    struct string_pool names;
    struct map jump_targets; /* bitmaps for each 64 bytes, once they are needed */
};

/* Retains the binary. NULL if it is not for this machine. */
struct code_file *code_file_new(struct binary *binary);
void code_file_free(struct code_file *file);

struct found_function {
    struct address_range range;
    const char *name; /* the file's */
    bool is_resolver; /* it only chooses the code of that name, when the file is loaded */
};

typedef VECTOR(struct found_function) function_list;

/* Those with a name that matches, once each and by address. The caller frees the list. */
function_list code_file_search(struct code_file *file, const glob_list *patterns);
/* Of a function with exactly this linkage name. Empty if there is none. */
struct address_range code_file_find(const struct code_file *file, const char *name);
/* Of the function, or the part of one, around an address. Empty if that is not known. */
struct address_range code_file_range_at(const struct code_file *file, uint64_t address);
/* Whether a symbol says that the compiler has moved this code out of a function's way. */
bool code_file_is_cold(const struct code_file *file, uint64_t address);
bool code_file_is_go(const struct code_file *file, uint64_t address);
/* False only if it is known that the stack holds more than at the function's start. */
bool code_file_frame_may_be_empty(const struct code_file *file, uint64_t address);
/* Whether bytes outside a function read as a jump or call to an address in it. */
bool code_file_may_be_entered(struct code_file *file, struct address_range function,
                              uint64_t address);

struct cursor code_file_segment(const struct code_file *file, uint64_t address);

typedef VECTOR(struct probe_instruction) probe_instruction_list;

/*
 * Empty unless they fill the range exactly, and every jump within it leads to one of them. A probe
 * on data, or in the middle of an instruction, would corrupt the program.
 */
probe_instruction_list code_file_instructions(const struct code_file *file,
                                              struct address_range range);

/* Appends the names of those functions that also have inlined copies, as far as DWARF tells. */
void code_file_list_inlined(const struct code_file *file, const function_list *functions,
                            text_list *names);

static inline bool range_holds(struct address_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}
