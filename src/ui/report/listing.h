/* A function's source beside the cost of its lines, as rows for the report and the browser. */
#pragma once

#include "analysis/costs/line_costs.h"
#include "process/source/finder.h"

enum listing_row_kind {
    LISTING_FILE,    /* the path of the lines that follow */
    LISTING_NOTE,    /* why they have no text, or may have the wrong one */
    LISTING_LINE,    /* `text` is "" if it is not known */
    LISTING_SKIPPED, /* stands for lines that are left out */
    /* See instruction_listing.h. */
    LISTING_INSTRUCTION,
    LISTING_PLACE, /* the line of source that the next instructions are from */
};

struct listing_row {
    enum listing_row_kind kind;
    char *text; /* tabs are spaces by now, but nothing is escaped */
    uint32_t line;
    const struct line_cost *cost; /* NULL if the line has none */
    /* Only among instructions */
    const struct annotation *annotation;
    const struct annotation_row *annotated;
};

typedef VECTOR(struct listing_row) listing;

enum listing_extent {
    LISTING_FUNCTION, /* without long stretches that cost nothing */
    LISTING_WHOLE_FILE,
};

/* Borrows the costs. */
listing listing_of(const struct profile *profile, const struct source_finder *sources,
                   const struct line_costs *costs, enum listing_extent extent);
void listing_free(listing *rows);

/* Fails, with the remedy, unless some line has a number. */
bool check_has_lines(const struct profile *profile, const struct line_costs *costs,
                     struct error *error);
