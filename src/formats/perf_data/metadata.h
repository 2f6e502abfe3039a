/*
 * What a recording says about itself: its machine, its events and the build ids of its files.
 * A file has this in its header and in feature sections, and a pipe in records. A zeroed one is
 * empty.
 */
#pragma once

#include "formats/perf_data/event_table.h"
#include "formats/perf_data/layout.h"
#include "resolve/offline/file_finder.h"

struct metadata {
    struct event_table events;
    struct provenance provenance;
    const char *architecture, *command; /* NULL if unknown */
    uint32_t cpu_count;
    bool has_hardware_trace, was_throttled;
    bool lacks_mappings; /* perf gave up reading those of a running process */

    struct map build_ids; /* by the hash of a path */
    struct string_pool strings;
};

void metadata_free(struct metadata *metadata);

/* False for those that are not worth loading. */
bool metadata_wants_feature(uint64_t feature);
bool metadata_take_feature(struct metadata *metadata, uint64_t feature, struct cursor bytes,
                           struct error *error);
/* Takes a record that the recorder added. Those of unknown types are ignored. */
bool metadata_take_record(struct metadata *metadata, const struct perf_record *record,
                          struct error *error);

/* "" if the path has none, or several, as it can in different containers. */
const char *metadata_build_id(const struct metadata *metadata, const char *path);
void metadata_add_properties(const struct metadata *metadata, struct profile *profile);
