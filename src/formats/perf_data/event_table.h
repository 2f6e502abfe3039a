/*
 * The events of a recording: which one wrote a record, and the event type that it becomes.
 * In a pipe, names may come before their events or after them. A zeroed table is empty.
 */
#pragma once

#include "base/map.h"
#include "perf/record.h"
#include "perf/tracepoint_format.h"

struct recorded_event {
    struct perf_event_attr attributes;
    size_t position;
    const char *name; /* from an update, or NULL */
    type_id type;     /* TYPE_UNKNOWN until it is defined */
    bool has_samples;
};

/* An entry in one of the recorder's lists of names. */
struct listed_name {
    uint64_t config;
    const char *name;
};

typedef VECTOR(struct listed_name) name_list;

struct recorded_format {
    const char *system;
    const char *name; /* "SYSTEM:NAME" */
    struct cursor text;
    struct tracepoint_machine machine;
};

struct event_table {
    VECTOR(struct recorded_event *) events;
    struct map by_id;
    name_list described, legacy; /* from the event descriptions, and from the older type list */
    struct map formats;          /* of tracepoints, by the kernel's number */
    size_t defined_count;
    struct map name_uses; /* by the hash of a name */
    bool big_endian, has_bpf_output;
    bool lacks_formats; /* a tracepoint was defined without its fields */
    struct arena arena;
};

void event_table_free(struct event_table *table);

/* `ids` are the words that stand for the event in records. */
bool event_table_add(struct event_table *table, struct cursor attributes, struct cursor ids,
                     struct error *error);
bool event_table_take_formats(struct event_table *table, struct cursor bytes, struct error *error);

/* These take the body of a record or a section. A malformed one leaves the cursor failed. */
void event_table_take_descriptions(struct event_table *table, struct cursor *bytes);
void event_table_take_legacy_names(struct event_table *table, struct cursor *bytes);
void event_table_take_update(struct event_table *table, struct cursor *bytes);
void event_table_take_simpleperf_ids(struct event_table *table, struct cursor *bytes);

/*
 * The event that wrote a kernel's record, in a table that has some. NULL for a sample with an
 * unknown id.
 */
struct recorded_event *event_table_writer_of(const struct event_table *table,
                                             const struct perf_record *record);
/* See perf/off_cpu.h. */
bool event_table_is_off_cpu(const struct event_table *table, const struct recorded_event *event);
bool event_table_has_off_cpu(const struct event_table *table);
/* Whether several events make samples that do not say which. */
bool event_table_is_ambiguous(const struct event_table *table);

/* Adds the types of all events so far to the profile, in their order, but for dummies. */
void event_table_define_types(struct event_table *table, struct profile *profile);
type_id event_table_type_of(struct event_table *table, struct recorded_event *event,
                            struct profile *profile);
