/* The rows of a page, in their order. Samples that differ only in their addresses share one. */
#pragma once

#include "analysis/caption_paths.h"
#include "formats/format.h"
#include "formats/html/samples.h"
#include "io/json.h"

/* The rows that differ only in their stacks. The keys are from key_of_pair(). */
struct row_group {
    uint64_t event_and_thread, waiting_and_labels;
    uint32_t source; /* while they are numbered */
};

/* The row of a cell is key_of_pair() of a position in `groups` plus one, and its path. */
struct page_rows {
    VECTOR(struct row_group) groups;
};

/* Where the page has what the samples refer to. */
struct row_places {
    const uint32_t *event_of_type, *position_of_labels;
    struct caption_paths *paths;
};

/* Gives the cells and the sums their rows, and finishes the samples. */
struct page_rows page_rows_of(struct page_samples *samples, const struct row_places *places,
                              const struct filters *filters);
void page_rows_free(struct page_rows *rows);

/* Adds the tables of groups, rows, losses and cells, and the time that they cover. */
void page_add_rows(struct json *json, struct stream *stream, const struct page_rows *rows,
                   const struct page_samples *samples);
