/*
 * Names for the addresses of one binary: symbols, source lines and inlined functions, from the
 * binary and from its debug files.
 *
 * Everything is read on first use, which can take seconds. One thread uses a `struct symbols`
 * at a time, and it owns the strings that it hands out.
 */
#pragma once

#include "process/binary.h"
#include "profile/profile.h"
#include "symbols/elf/symbol_table.h"

/* One function that is active at an address. Unknown files are "" and unknown lines 0. */
struct source_frame {
    /*
     * Without its kind and module. The name is bare and demangled, or NULL if there is none. It has
     * a role only if it lacks a symbol, in a file that has Python methods.
     */
    struct function function;
    const char *file; /* of the instruction, or of the call to the next inlined function */
    uint32_t line;
};

enum {
    SOURCE_FRAMES_MAX = 128
};

struct symbols;

/* Retains the binary. */
struct symbols *symbols_new(struct binary *binary);
void symbols_free(struct symbols *symbols);
/* From now on the innermost frame may lack its file and line, which cost the most to find. */
void symbols_omit_lines(struct symbols *symbols);

/*
 * Files are read in place, so each look-up asks the kernel whether they have been overwritten. In a
 * series of look-ups that is asked only at the first and at the end. If the end returns false, the
 * answers of the series must be dropped. Either may be called again, to no effect.
 */
void symbols_begin_series(struct symbols *symbols);
bool symbols_end_series(struct symbols *symbols);

/*
 * Fills `frames` with the real function at an ELF address and then those inlined into it,
 * outermost first, and returns how many: at least one. Only the first can be without a name.
 *
 * `unwind_start` is where the unwind entry that covers the address starts, or 0 if there is
 * none. It bounds symbols that have no size.
 */
size_t symbols_look_up(struct symbols *symbols, uint64_t address, uint64_t unwind_start,
                       struct source_frame frames[SOURCE_FRAMES_MAX]);
/* The symbol around an address. It reads no debug information but the symbols. */
struct symbol_extent symbols_extent(struct symbols *symbols, uint64_t address);
/* Whether a look-up can give lines at all. */
bool symbols_has_lines(struct symbols *symbols);
/* The same for the addresses from `start` up to `end`: only a part of a file may have DWARF. */
bool symbols_has_lines_in(struct symbols *symbols, uint64_t start, uint64_t end);
/* What the latest look-up lacked and why, as a sentence to follow the file's name; or NULL. */
const char *symbols_shortfall(const struct symbols *symbols);
/*
 * The real function alone, at its definition. A part that gcc has split off is "NAME.part", since
 * one call of the function can enter both.
 */
struct source_frame symbols_look_up_function(struct symbols *symbols, uint64_t address,
                                             uint64_t unwind_start);
