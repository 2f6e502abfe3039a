/*
 * Finds the unit and the functions at an address in DWARF. The units are listed at once; the
 * functions of a unit, and the inlined calls of a function, when an address first falls into it.
 */
#pragma once

#include "symbols/dwarf/file.h"
#include "symbols/symbols.h"

/* A real function, or one call that is inlined. It lives as long as the index. */
struct dwarf_function {
    Dwarf_Die entry;
    const void *note; /* for the user of the index; NULL at first */
};

struct dwarf_location {
    Dwarf_Die *unit;
    /* Where the functions are described if `unit` is only a skeleton; otherwise NULL. */
    const struct dwarf_file *split_file;
    /* The real function and those inlined into it, outermost first. There may be none. */
    struct dwarf_function *functions[SOURCE_FRAMES_MAX];
    size_t count;
    bool cut; /* more functions are inlined than fit */
    bool lacks_split_unit;
    bool is_under_discarded; /* the lines of discarded code reach over it */
};

struct dwarf_index;

/* Borrows a binary, and the DWARF of that or of its debug file. */
struct dwarf_index *dwarf_index_new(const struct binary *binary, struct dwarf_file *file);
void dwarf_index_free(struct dwarf_index *index);

/* Whether a unit covers any address from `start` up to `end`. */
bool dwarf_index_covers_any(const struct dwarf_index *index, uint64_t start, uint64_t end);
/* False if no unit covers the address. */
bool dwarf_index_locate(struct dwarf_index *index, uint64_t address,
                        struct dwarf_location *location);
