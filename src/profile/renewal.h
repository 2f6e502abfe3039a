/* Lets a source that runs for days start its profile's tables again, since they only grow. */
#pragma once

#include "profile/importer.h"

/* The rows of the tables that a renewal empties. */
size_t profile_definition_count(const struct profile *profile);

/* What a profile held before it was emptied. */
struct renewal {
    struct profile *old; /* it has all the earlier ids and strings */
    struct importer importer;
};

/* Empties the profile in place, but for its properties and its event types, which keep their ids.
 */
struct renewal profile_renew(struct profile *profile);
void renewal_free(struct renewal *renewal);

/*
 * Replaces the id of a stack that is still needed, or leaves a 0. Its frames keep their names and
 * lines but not their modules, so that they cannot stand in the way of a fresh look-up.
 */
void renewal_keep_stack(struct renewal *renewal, stack_id *stack);

/* Properties outlast a renewal. This drops those with a key, but for so many at either end. */
void profile_trim_properties(struct profile *profile, const char *key, size_t first, size_t last);
