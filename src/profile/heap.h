/*
 * The event types of memory. A source does not give their samples. It gives the birth and the death
 * of each sampled block (event.h), and a view works them out from those (analysis/heap/replay.h).
 *
 * A source that sees no deaths defines only the types with TYPE_ALLOCATED, and gives no block an
 * id.
 */
#pragma once

#include "profile/profile.h"

#define TYPE_OF_MEMORY (TYPE_ALLOCATED | TYPE_IN_USE | TYPE_AT_PEAK)

/* What is counted apart, with a peak of its own. */
enum pool {
    POOL_HEAP,
    POOL_MAPPED, /* the anonymous mappings that a program makes itself */
    POOL_COUNT
};

static inline enum pool pool_of_type(const struct event_type *type)
{
    return type->attributes & TYPE_MAPPED ? POOL_MAPPED : POOL_HEAP;
}

/* Adds the types that have no other attributes than these. */
void profile_add_memory_types(struct profile *profile, uint32_t attributes);
/* `figure` is one bit of TYPE_OF_MEMORY. TYPE_UNKNOWN if the profile lacks it. */
type_id memory_type(const struct profile *profile, enum pool pool, uint32_t figure,
                    const char *unit);
/* For readers of formats that have only names: the attributes of a type of memory, or 0. */
uint32_t memory_attributes_by_name(const struct event_type *type);
