/*
 * Copies definitions from one profile to another as they are asked for, each once, and translates
 * their ids. A zeroed importer with its two profiles set is ready; it owns neither.
 */
#pragma once

#include "profile/event.h"
#include "profile/level.h"

/* A number for each id of a table that may still grow. It is 0 until it is set. */
typedef VECTOR(uint32_t) id_list;

static inline uint32_t *id_list_at(id_list *list, uint32_t id)
{
    if (id >= list->count)
        vector_resize(list, (size_t)id + 1);
    return &list->items[id];
}

struct importer {
    const struct profile *source;
    struct profile *target;
    bool drops_source;    /* no code is copied, and of a kept file only the version */
    bool drops_arguments; /* of the command */
    bool drops_modules;   /* of frames, which are then identified by their locations alone */

    size_t property_count;
    /* By source id. But for types, 0 means that it has not been copied yet. */
    id_list types, threads, modules, functions, frames, stacks;
    id_list kept_sources; /* whether each has been copied */
    id_list shown_frames; /* whether each has been copied with its real function */
    size_t plain_copies;  /* of whole frames, made while the target had no others */
    bool has_merged;      /* a function has become one that the target had */
    VECTOR(struct location) locations;
};

void importer_free(struct importer *importer);

/* Copies the properties and event types that are new. Call it before using `types`. */
void import_header(struct importer *importer);

static inline bool importer_lacks_header(const struct importer *importer)
{
    return importer->property_count < importer->source->properties.count ||
           importer->types.count < importer->source->types.count;
}

thread_id import_new_thread(struct importer *importer, thread_id thread);

static inline thread_id import_thread(struct importer *importer, thread_id thread)
{
    bool is_known = thread < importer->threads.count && importer->threads.items[thread];
    return is_known ? importer->threads.items[thread] : import_new_thread(importer, thread);
}

module_id import_module(struct importer *importer, module_id module);
function_id import_function(struct importer *importer, function_id function);
/* For a target that has the first `count` frames by other means: copies what comes with them. */
void import_lent_frames(struct importer *importer, size_t count);
/* Copies the kept code that the frames copied so far are in. A source may keep it late. */
void import_kept_code(struct importer *importer);
/* Copies a frame with those of its levels that are not hidden. 0 if all are. */
frame_id import_levels(struct importer *importer, const level_list *levels);
/* Copies a whole stack. It recurses, so it is only for captured stacks, whose depth has a limit. */
stack_id import_stack(struct importer *importer, stack_id stack);
/*
 * Translates an event of a sampler, with its whole stack. The two profiles must have the same ids
 * for their types.
 */
void import_live_event(struct importer *importer, struct event *event);
