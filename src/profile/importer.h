/*
 * Copies definitions from one profile to another as they are asked for, each once, and translates
 * their ids. A zeroed importer with its two profiles set is ready; it owns neither.
 */
#pragma once

#include "profile/level.h"

typedef VECTOR(uint32_t) id_list;

struct importer {
    const struct profile *source;
    struct profile *target;
    bool drops_source;    /* of a kept file, only the version is copied */
    bool drops_arguments; /* of the command */
    bool drops_modules;   /* of frames, which are then identified by their locations alone */

    size_t property_count;
    id_list types, threads, functions,
        frames; /* by source id; 0 if not copied yet, but for types */
    id_list stacks;
    id_list kept_sources; /* whether each has been copied */
    VECTOR(struct location) locations;
};

void importer_free(struct importer *importer);

/* Copies the properties and event types that are new. Call it before using `types`. */
void import_header(struct importer *importer);
thread_id import_thread(struct importer *importer, thread_id thread);
module_id import_module(struct importer *importer, module_id module);
/* Puts those levels of one frame that are not hidden under a stack of the target. */
stack_id import_levels(struct importer *importer, stack_id caller, const level_list *levels);
/* Copies a whole stack. It recurses, so it is only for captured stacks, whose depth has a limit. */
stack_id import_stack(struct importer *importer, stack_id stack);
