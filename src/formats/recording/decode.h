/*
 * Turns the records of a recording back into definitions and events. Every id and enum is checked,
 * and the file's ids are translated to those of a profile that need not be empty.
 *
 * A record that is not valid leaves its cursor failed. Fields after the known ones are skipped.
 */
#pragma once

#include "analysis/filter/filters.h"
#include "base/cursor.h"
#include "formats/recording/layout.h"
#include "profile/importer.h"

struct decoder {
    struct profile *profile;                                               /* borrowed */
    id_list types, processes, threads, modules, functions, frames, stacks; /* by the file's id */
    id_list label_sets;
    VECTOR(struct location) locations;
    const char *signature, *variant; /* for the next function; the profile's, or NULL */
    enum synthetic synthetic;        /* likewise */
    enum wait wait;
    const struct filters *label_filters; /* as in struct reading */
    bool goes_by_names; /* before 1.2, only their names mark waits and traced calls */
};

void decoder_init(struct decoder *decoder, struct profile *profile);
void decoder_free(struct decoder *decoder);

/* An unknown tag is skipped. */
void decode_definition(struct decoder *decoder, uint64_t tag, struct cursor *record);
/* False for an unknown tag too. A payload points into the record. */
bool decode_event(const struct decoder *decoder, struct event_context *context, uint64_t tag,
                  struct cursor *record, struct event *event);
