/*
 * For samplers that learn of mappings by reading /proc: keeps the resolver in step with that list.
 *
 * A list is read at another time than the sample that needs it is taken. Both have a stamp of the
 * loader (abi/loader.h), or 0 if that is not known, which tells whether they go together.
 */
#pragma once

#include "process/address_space.h"
#include "resolve/resolver.h"
#include "sources/target/loader.h"

/* The mappings that the resolver has been given. A zeroed one is empty. */
struct new_mappings {
    struct address_space mapped; /* without images; `bias` is a hash of the place and the file */
    struct loader loader;
    uint32_t stamp; /* of the latest list */
    bool only_adds; /* another source feeds the same resolver, and may be behind us */
};

void new_mappings_free(struct new_mappings *known);
/* `list` is all that a process has. True if that has changed anything. */
bool new_mappings_tell(struct new_mappings *known, const struct mapping_list *list, uint32_t stamp,
                       struct resolver *resolver, const struct moment *moment);
/* Whether a library may have been replaced between the latest list and a sample. */
bool new_mappings_are_in_doubt(const struct new_mappings *known, uint32_t stamp);

/* False also if either stamp is not known. */
static inline bool has_unloaded_between(uint32_t stamp, uint32_t other)
{
    return stamp && other && loader_has_unloaded(stamp, other);
}
