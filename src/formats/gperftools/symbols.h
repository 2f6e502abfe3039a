/*
 * The section of names that `google-pprof --raw` and a server's /pprof pages put before a profile:
 *
 *     --- symbol
 *     binary=PATH
 *     0xADDRESS OUTER--INLINED
 *     ---
 *     --- profile
 */
#pragma once

#include "base/map.h"
#include "formats/format.h"

/* A zeroed one is for a file without the section. */
struct symbol_section {
    struct map frames;   /* by address */
    const char *program; /* its base name, or NULL */
};

bool starts_with_symbols(struct cursor head);
/* Leaves the input at the profile. The caller frees the map. */
bool symbol_section_read(struct symbol_section *section, struct reading *reading,
                         struct error *error);
