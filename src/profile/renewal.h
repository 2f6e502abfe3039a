/* Lets a source that runs for days start its profile's tables again, since they only grow. */
#pragma once

#include "profile/profile.h"

/* The rows of the tables that a renewal empties. */
size_t profile_definition_count(const struct profile *profile);

/*
 * Empties the profile in place, but for its properties and its event types, which keep their ids.
 * Every other id and every string of it now belongs to the result, which the caller frees.
 */
struct profile *profile_renew(struct profile *profile);
