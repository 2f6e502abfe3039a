/* Makes event types of a pprof file's columns of values. */
#pragma once

#include "formats/pprof/tables.h"
#include "profile/profile.h"

#define NO_COLUMN SIZE_MAX

struct column {
    struct event_type type;
    type_id id;
    size_t position;       /* among the values of a sample */
    size_t count_position; /* of the column with its number of samples, or NO_COLUMN */
    uint64_t scale;        /* from the file's unit to the type's */
    bool has_decreases;
};

typedef VECTOR(struct column) column_list;

/*
 * A column that only counts the samples of others is no event. The one that pprof would show
 * comes first. `cpu_event` is another name for the column "cpu", or NULL.
 */
bool columns_of(const struct pprof_tables *tables, const char *cpu_event, struct profile *profile,
                column_list *columns, struct error *error);
