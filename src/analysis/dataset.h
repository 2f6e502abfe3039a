/* A tally with a profile of its own, filled from other tallies through filters. */
#pragma once

#include "analysis/filter/filters.h"
#include "analysis/tally.h"

struct dataset {
    struct profile *profile;
    struct tally tally;
};

struct dataset *dataset_new(void);
void dataset_free(struct dataset *dataset);

/* May change its copy of an entry. False leaves the entry out. */
typedef bool entry_editor(void *context, type_id type, struct tally_entry *entry);

struct dataset_source {
    const struct profile *profile;
    const struct tally *tally;
    const struct filters *filters; /* without a time */
    entry_editor *edit;            /* may be NULL */
    void *context;
};

/* Adds every event, and the losses. Fails if the filters leave nothing, which does no harm. */
bool dataset_add(struct dataset *dataset, const struct dataset_source *source, struct error *error);
