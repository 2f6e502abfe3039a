/* A tally with a profile of its own, filled from other tallies through filters. */
#pragma once

#include "analysis/filter/filters.h"
#include "analysis/tally.h"

struct dataset {
    struct profile *profile;
    struct tally tally;
};

struct dataset *dataset_new(void);
/* See profile_new_beside(). */
struct dataset *dataset_new_beside(const struct profile *other);
void dataset_free(struct dataset *dataset);

/* May change its copy of an entry. False leaves the entry out. */
typedef bool entry_editor(void *context, type_id type, struct tally_entry *entry);

/*
 * Adds every event, and the losses. Fails if the filters, which must have no time, leave nothing;
 * that does no harm. `edit` may be NULL.
 */
bool dataset_add(struct dataset *dataset, const struct tally *tally, const struct filters *filters,
                 entry_editor *edit, void *context, struct error *error);
