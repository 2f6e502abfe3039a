/*
 * The samples of a page: a row for each event, thread, state, stack and label set, and a cell for
 * each tick in which a row has had any. There is no table of rows, in which each sample would cost
 * a cache miss. Cells are listed as they come, and sorting brings those of a row together.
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

/* All that tells rows apart but their stacks. */
struct sample_group {
    type_id type;
    thread_id thread;
    enum thread_state state;
    label_set_id labels;
};

struct cell {
    uint64_t time; /* from the start, rounded down to a tick */
    uint64_t row;  /* key_of_pair(group, stack) */
    /*
     * The row's stretches that are open at the end of the tick. Until the samples are finished, it
     * is those that begin in it less those that end, and the weight has their ends' times less
     * their beginnings'. In that form, which wraps around, cells merge by plain addition.
     */
    uint32_t open;
    struct measures amount;
};

typedef VECTOR(struct cell) cell_list;

enum {
    RECENT_CELLS = 2048
};

/* A guess at the latest cell of a row. */
struct recent_cell {
    uint32_t position;
    uint32_t check; /* more bits of the row's hash, which spare a look at most wrong cells */
};

struct page_samples {
    const struct profile *profile;
    VECTOR(struct sample_group) groups; /* the first is that of LOSS_ROW */
    cell_list cells;
    cell_list sums; /* what has no time, in cells of the time 0 */
    uint64_t tick;
    uint64_t begin, end; /* of the time that they cover, from the start */

    struct hash_index group_index;
    uint32_t latest_group;       /* or 0 */
    VECTOR(uint8_t) stack_kinds; /* two bits for each stack, so that they stay in the cache */
    struct recent_cell recent[RECENT_CELLS]; /* by a row's hash */
    size_t cell_limit, sum_limit;
    size_t property_count;
    bool has_start;
    uint64_t start;
};

/* Borrows the profile, which may go on growing. */
void page_samples_init(struct page_samples *samples, const struct profile *profile);
void page_samples_free(struct page_samples *samples);

void page_samples_add(struct page_samples *samples, const struct event *event);
/*
 * Settles the tick and the extent, and puts cells and sums in order of row and time. Before that,
 * the caller may give them other rows. The filters are those that the events have passed.
 */
void page_samples_finish(struct page_samples *samples, const struct filters *filters);
