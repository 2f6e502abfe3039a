/*
 * All of a pprof file but its samples. They refer to what may come after them, so the file is
 * read twice: once for these tables, and once for the samples. A zeroed set is empty.
 */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/string_pool.h"
#include "formats/pprof/wire.h"

/* The messages of one kind, as they are in the file. */
struct message_table {
    VECTOR(struct cursor) rows;
    struct map positions; /* by id */
};

struct pprof_tables {
    struct arena arena;
    uint64_t size;
    VECTOR(const char *) strings;
    struct message_table sample_types, mappings, locations, functions;
    number_list comments;
    struct wire_numbers profile, period_type;
};

void pprof_tables_free(struct pprof_tables *tables);

bool pprof_tables_add(struct pprof_tables *tables, struct wire_field field, struct error *error);

/* The numbers of a row, which was checked when it was added. */
struct wire_numbers pprof_row(const struct message_table *table, size_t position);

/* These fail with the offset of the message that holds the reference. */
bool pprof_find(const struct message_table *table, uint64_t id, struct cursor referrer,
                size_t *position, struct error *error);
bool pprof_string(const struct pprof_tables *tables, uint64_t index, struct cursor referrer,
                  const char **text, struct error *error);
bool pprof_fail(struct cursor message, const char *problem, struct error *error);
