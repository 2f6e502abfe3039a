#include "formats/html/rows.h"

#include "base/map.h"
#include "formats/html/table.h"
#include "profile/wait.h"

void page_rows_free(struct page_rows *rows)
{
    vector_free(&rows->groups);
}

/* Gives two numbers for each of the samples' groups: for stacks that run, and for those that wait.
 */
static uint32_t *number_groups(struct page_rows *rows, const struct page_samples *samples,
                               const struct row_places *places)
{
    for (uint32_t source = 2; source < 2 * samples->groups.count; source++) {
        const struct sample_group *group = &samples->groups.items[source / 2];
        bool is_waiting = source % 2 || group->state != STATE_RUNNING;
        vector_push(
            &rows->groups,
            (struct row_group){key_of_pair(places->event_of_type[group->type], group->thread),
                               key_of_pair(is_waiting, places->position_of_labels[group->labels]),
                               source});
    }
    vector_sort_by(&rows->groups, waiting_and_labels);
    vector_sort_by(&rows->groups, event_and_thread);
    uint32_t *numbers = allocate(2 * samples->groups.count, sizeof *numbers);
    struct row_group *kept = rows->groups.items;
    uint32_t count = 0;
    vector_for_each (group, &rows->groups) {
        if (!count || kept[count - 1].event_and_thread != group->event_and_thread ||
            kept[count - 1].waiting_and_labels != group->waiting_and_labels)
            kept[count++] = *group;
        numbers[group->source] = count;
    }
    rows->groups.count = count;
    return numbers;
}

static void renumber(cell_list *cells, const uint32_t *groups, struct caption_paths *paths)
{
    enum {
        AHEAD = 16
    };
    vector_for_each (cell, cells) {
        if (vector_last(cells) - cell >= AHEAD)
            stack_memo_prefetch(&paths->by_stack, (stack_id)cell[AHEAD].row);
        if (cell->row == LOSS_ROW)
            continue;
        stack_id stack = (stack_id)cell->row;
        bool waits = wait_of_sample(paths->profile, stack, STATE_RUNNING) != WAIT_NONE;
        cell->row =
            key_of_pair(groups[2 * (cell->row >> 32) + waits], caption_paths_find(paths, stack));
    }
}

struct page_rows page_rows_of(struct page_samples *samples, const struct row_places *places,
                              const struct filters *filters)
{
    struct page_rows rows = {0};
    AUTO_FREE uint32_t *groups = number_groups(&rows, samples, places);
    renumber(&samples->cells, groups, places->paths);
    renumber(&samples->sums, groups, places->paths);
    caption_paths_finish(places->paths);
    page_samples_finish(samples, filters);
    return rows;
}

static uint64_t row_at(const cell_list *cells, size_t position)
{
    return position < cells->count ? cells->items[position].row : UINT64_MAX;
}

static void add_group(struct page_table *table, const struct row_group *group, size_t first_row)
{
    page_table_add_row(table, (uint64_t[]){group->event_and_thread >> 32,
                                           (uint32_t)group->event_and_thread,
                                           group->waiting_and_labels >> 32,
                                           (uint32_t)group->waiting_and_labels, first_row});
}

/* A row's path is given by its distance from the one before it in the group. */
static void add_groups_and_rows(struct json *json, struct stream *stream,
                                const struct page_rows *rows, const struct page_samples *samples)
{
    CLEANUP(page_table_free)
    struct page_table groups = {.names = {"event", "thread", "waiting", "labels", "firstRow"}};
    CLEANUP(page_table_free)
    struct page_table table = {.names = {"path", "cells", "weight", "samples", "calls"}};
    size_t cell = 0;
    size_t sum = 0;
    uint64_t group = 0;
    uint64_t path = 0;
    while (row_at(&samples->cells, cell) == LOSS_ROW)
        cell++;
    while (cell < samples->cells.count || sum < samples->sums.count) {
        uint64_t row = min_u64(row_at(&samples->cells, cell), row_at(&samples->sums, sum));
        size_t first_cell = cell;
        while (row_at(&samples->cells, cell) == row)
            cell++;
        struct measures untimed = {0};
        if (row_at(&samples->sums, sum) == row)
            untimed = samples->sums.items[sum++].amount;
        if (row >> 32 != group) {
            group = row >> 32;
            path = 0;
            add_group(&groups, &rows->groups.items[group - 1], table.count);
        }
        page_table_add_row(&table, (uint64_t[]){(path_id)row - path, cell - first_cell,
                                                untimed.weight, untimed.samples, untimed.calls});
        path = (path_id)row;
    }
    page_table_write(&groups, json, "groups", stream);
    page_table_write(&table, json, "rows", stream);
}

/* Likewise a cell's tick, from the one before it in the row. */
static void add_cells(struct json *json, struct stream *stream, const struct page_samples *samples)
{
    CLEANUP(page_table_free) struct page_table losses = {.names = {"tick"}};
    CLEANUP(page_table_free)
    struct page_table cells = {.names = {"tick", "weight", "samples", "calls", "open"}};
    uint64_t tick = samples->tick;
    vector_for_each (cell, &samples->cells) {
        uint64_t before = cells.count && cell[-1].row == cell->row ? cell[-1].time : 0;
        if (cell->row == LOSS_ROW)
            page_table_add_row(&losses, (uint64_t[]){cell->time / tick});
        else
            page_table_add_row(&cells,
                               (uint64_t[]){(cell->time - before) / tick, cell->amount.weight,
                                            cell->amount.samples, cell->amount.calls, cell->open});
    }
    page_table_write(&losses, json, "losses", stream);
    page_table_write(&cells, json, "cells", stream);
    uint64_t begin = samples->begin / tick;
    json_number(json, "tick", tick);
    json_array(json, "extent");
    json_number(json, NULL, begin);
    json_number(json, NULL, max_u64((samples->end + tick - 1) / tick, begin + 1));
    json_end(json);
}

void page_add_rows(struct json *json, struct stream *stream, const struct page_rows *rows,
                   const struct page_samples *samples)
{
    add_groups_and_rows(json, stream, rows, samples);
    add_cells(json, stream, samples);
}
