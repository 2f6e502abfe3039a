/*
 * Writes the strings, mappings, functions and locations of a pprof file, each when it is first
 * needed. The fields of a message may come in any order, so none has to be held back.
 * A zeroed set with `layout` set is ready for pprof_definitions_begin().
 */
#pragma once

#include "formats/pprof/code_layout.h"

struct pprof_definitions {
    const struct code_layout *layout; /* arranged; borrowed */
    struct buffer output;             /* the caller adds its own fields, and empties it */

    struct string_pool strings;
    struct map mapping_ids, function_ids;
    VECTOR(bool) has_location; /* by frame */
};

void pprof_definitions_begin(struct pprof_definitions *definitions);
void pprof_definitions_free(struct pprof_definitions *definitions);

/* Its index. Invalid UTF-8, which would make strict readers refuse the file, is escaped. */
uint64_t pprof_define_string(struct pprof_definitions *definitions, const char *text);
/* Its id. */
uint64_t pprof_define_location(struct pprof_definitions *definitions, frame_id id);
void pprof_add_comment(struct pprof_definitions *definitions, const char *format, ...)
    PRINTF_LIKE(2, 3);
