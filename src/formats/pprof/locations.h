/*
 * Makes a frame of each location of a pprof file, when a sample first uses it. A zeroed set with
 * `tables` and `code.profile` set is ready.
 */
#pragma once

#include "formats/pprof/tables.h"
#include "resolve/offline/mapped_code.h"

struct pprof_locations {
    const struct pprof_tables *tables;
    struct mapped_code code;
    bool names_are_bare;
    VECTOR(frame_id) frames; /* by position; 0 until it is used */
    VECTOR(struct location) lines;
};

void pprof_locations_free(struct pprof_locations *locations);

/* Gives `code` the file's mappings, in their order. */
bool pprof_locations_add_mappings(struct pprof_locations *locations, struct error *error);
bool pprof_locations_frame(struct pprof_locations *locations, uint64_t id, struct cursor sample,
                           frame_id *frame, struct error *error);
