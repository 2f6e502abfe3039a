/*
 * The samples of a page: a row for each event, thread, state, stack and label set, and a cell for
 * each tick in which a row has had any.
 *
 * A tick is a power of ten of nanoseconds, so a range of whole ticks holds exactly what --time
 * would keep. It grows with the recording, which bounds the number of cells.
 *
 * A stretch of elapsed time (profile/wait.h) has cells only in its first and its last tick. It is
 * open in those between, and fills them.
 */
#pragma once

#include "analysis/filter/filters.h"
#include "profile/event.h"

/* The row whose cells count lost samples. */
#define LOSS_ROW 0

struct sample_row {
    type_id type;
    thread_id thread;
    stack_id stack;
    enum thread_state state;
    label_set_id labels;
    uint64_t weight; /* with or without a time */
    struct measures untimed;
    size_t latest_cell; /* a guess, which saves most of the sorting */
};

struct cell {
    uint64_t time; /* from the start, rounded down to a tick */
    uint32_t row;
    /*
     * The row's stretches that are open at the end of the tick. Until the samples are finished, it
     * is those that begin in it less those that end, and the weight has their ends' times less
     * their beginnings'. In that form, which wraps around, cells merge by plain addition.
     */
    uint32_t open;
    struct measures amount;
};

struct page_samples {
    const struct profile *profile;
    VECTOR(struct sample_row) rows;
    VECTOR(struct cell) cells;
    uint64_t tick;
    uint64_t begin, end; /* of the time that they cover, from the start */

    struct hash_index row_index;
    size_t cell_limit;
    size_t property_count;
    bool has_start;
    uint64_t start;
};

/* Borrows the profile, which may go on growing. */
void page_samples_init(struct page_samples *samples, const struct profile *profile);
void page_samples_free(struct page_samples *samples);

void page_samples_add(struct page_samples *samples, const struct event *event);
/*
 * Settles the tick and the extent, gives the cells the rows of `new_rows`, and puts them in order
 * of row and time. The filters are those that the events have passed.
 */
void page_samples_finish(struct page_samples *samples, const struct filters *filters,
                         const uint32_t *new_rows);
