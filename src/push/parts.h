/* Cuts a profile into pprof files that each fit one request under Pyroscope's default limits. */
#pragma once

#include "base/system.h"
#include "convert/conversion.h"

/* The parts of a profile are spread over this much of its time, or over all if that is less. */
#define PARTS_SPREAD (10 * SECOND)

/* Nanoseconds since 1970. */
struct time_span {
    uint64_t from, until;
};

/* What one request sends. It owns all of it. */
struct part {
    char *series; /* see series_name() */
    struct time_span time;
    struct buffer body;
};

typedef VECTOR(struct part) part_list;

void part_free(struct part *part);
void part_list_free(part_list *parts);

/* Appends parts for each event with samples, or for the one that the filters name. */
bool parts_of_totals(const struct totals *totals, const char *series, struct time_span time,
                     part_list *parts, struct error *error);
/* Appends smaller parts with the same samples. False if it cannot be made smaller. */
bool part_split(const struct part *part, part_list *parts);

/* Reads all of an open file into the conversion, and sums that up. NULL on failure. */
const struct totals *totals_of_file(struct conversion *conversion, int file, struct error *error);
