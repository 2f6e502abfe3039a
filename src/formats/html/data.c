#include "formats/html/data.h"

#include "analysis/label_paths.h"
#include "base/map.h"
#include "formats/html/table.h"
#include "profile/gap.h"
#include "profile/level.h"
#include "profile/wait.h"

#include <inttypes.h>

/* Samples that differ only in their addresses read the same, and share one. */
struct page_row {
    uint32_t event;
    thread_id thread;
    bool is_waiting;
    path_id path, whole_path;
    struct measures untimed;
    uint32_t sample_row;
    size_t cell_count;
};

struct data {
    const struct profile *profile;
    struct stream *stream;
    struct label_paths shown, whole;
    bool has_switch; /* for the interpreter's frames; without it, `whole` is not used */
    VECTOR(struct page_row) rows; /* in order; a group is those of one event, thread and state */
    VECTOR(const char *) paths;
    struct map path_numbers;
};

static void data_free(struct data *data)
{
    label_paths_free(&data->shown);
    label_paths_free(&data->whole);
    vector_free(&data->rows);
    vector_free(&data->paths);
    map_free(&data->path_numbers);
}

/* The position of a file or a module in the list that they share. */
static uint32_t number_of_path(struct data *data, const char *path)
{
    union map_value *known = map_insert(&data->path_numbers, (uintptr_t)path);
    if (!known->number) {
        vector_push(&data->paths, path);
        known->number = data->paths.count;
    }
    return (uint32_t)known->number - 1;
}

static int compare_groups(const struct page_row *a, const struct page_row *b)
{
    int order = compare_u64(key_of_pair(a->event, a->thread), key_of_pair(b->event, b->thread));
    return order ? order : a->is_waiting - b->is_waiting;
}

static int compare_rows(const void *left, const void *right)
{
    const struct page_row *a = left;
    const struct page_row *b = right;
    int order = compare_groups(a, b);
    return order ? order
                 : compare_u64(key_of_pair(a->path, a->whole_path),
                               key_of_pair(b->path, b->whole_path));
}

static void list_rows(struct data *data, const struct page_samples *samples,
                      const uint32_t *event_of_type)
{
    for (uint32_t id = LOSS_ROW + 1; id < samples->rows.count; id++) {
        const struct sample_row *row = &samples->rows.items[id];
        struct page_row added = {
            .event = event_of_type[row->type],
            .thread = row->thread,
            .is_waiting = wait_of_sample(data->profile, row->stack, row->state) != WAIT_NONE,
            .path = label_paths_find(&data->shown, row->stack),
            .whole_path = data->has_switch ? label_paths_find(&data->whole, row->stack) : 0,
            .untimed = row->untimed,
            .sample_row = id,
        };
        vector_push(&data->rows, added);
    }
    vector_sort(&data->rows, compare_rows);
}

/* After it, the row of a cell is a position in the list plus one, or LOSS_ROW. */
static void merge_rows(struct data *data, struct page_samples *samples,
                       const struct filters *filters)
{
    AUTO_FREE uint32_t *new_rows = allocate(samples->rows.count, sizeof *new_rows);
    struct page_row *rows = data->rows.items;
    uint32_t count = 0;
    vector_for_each (row, &data->rows) {
        if (count && compare_rows(&rows[count - 1], row) == 0)
            measures_add(&rows[count - 1].untimed, row->untimed);
        else
            rows[count++] = *row;
        new_rows[row->sample_row] = count;
    }
    data->rows.count = count;
    page_samples_finish(samples, filters, new_rows);
    vector_for_each (cell, &samples->cells)
        if (cell->row != LOSS_ROW && cell->row <= count)
            rows[cell->row - 1].cell_count++;
}

static void add_threads(const struct data *data)
{
    struct buffer *out = &data->stream->pending;
    buffer_add_string(out, ",\n\"threads\":[null");
    for (thread_id id = 1; id < data->profile->threads.count; id++) {
        const struct thread *thread = &data->profile->threads.items[id];
        const struct process *process = process_of_thread(data->profile, id);
        buffer_printf(out, ",[%d,%d", process->pid, thread->tid);
        page_add_text(out, ",", process->name);
        page_add_text(out, ",", thread->name);
        buffer_add_byte(out, ']');
        stream_drain(data->stream);
    }
    buffer_add_byte(out, ']');
}

static void add_functions(struct data *data)
{
    const struct profile *profile = data->profile;
    struct buffer *out = &data->stream->pending;
    CLEANUP(page_table_free)
    struct page_table table = {.names = {"module", "file", "line", "layer", "gap"}};
    vector_for_each (function, &profile->functions) {
        page_add_text(out, table.count ? "," : ",\n\"names\":[", function->name);
        uint32_t module = number_of_path(data, profile->modules.items[function->module].path);
        page_table_add_row(&table, (uint64_t[]){module, number_of_path(data, function->file),
                                                function->line, layer_of_function(function, false),
                                                function->gap});
        stream_drain(data->stream);
    }
    page_table_write(&table, "],\n\"functions\":", data->stream);
    for (enum gap gap = 0; gap < GAP_COUNT; gap++)
        page_add_text(out, gap ? "," : ",\n\"advice\":[", gap_advice(gap));
    buffer_add_byte(out, ']');
}

static void add_stacks(struct data *data, const struct label_paths *stacks, const char *before)
{
    CLEANUP(page_table_free)
    struct page_table places = {.names = {"func", "layer", "file", "line"}};
    vector_for_each (label, &stacks->labels)
        page_table_add_row(&places, (uint64_t[]){label->function, label->layer,
                                                 number_of_path(data, label->file), label->line});
    /* Most paths extend the one before, so the distance packs better than the caller itself. */
    CLEANUP(page_table_free) struct page_table paths = {.names = {"distance", "place"}};
    vector_for_each (path, &stacks->paths)
        page_table_add_row(&paths, (uint64_t[]){paths.count - path->caller, path->label});
    buffer_add_string(&data->stream->pending, before);
    page_table_write(&places, "{\"places\":", data->stream);
    page_table_write(&paths, ",\"paths\":", data->stream);
    buffer_add_byte(&data->stream->pending, '}');
}

/* A row's path is given by its distance from the one before it in the group. */
static void add_rows(const struct data *data)
{
    CLEANUP(page_table_free)
    struct page_table groups = {.names = {"event", "thread", "waiting", "firstRow"}};
    CLEANUP(page_table_free)
    struct page_table rows = {
        .names = {"path", "wholePath", "cells", "weight", "samples", "calls"}};
    vector_for_each (row, &data->rows) {
        bool is_first = !rows.count || compare_groups(row - 1, row) != 0;
        if (is_first)
            page_table_add_row(&groups,
                               (uint64_t[]){row->event, row->thread, row->is_waiting, rows.count});
        page_table_add_row(&rows,
                           (uint64_t[]){row->path - (is_first ? 0 : row[-1].path), row->whole_path,
                                        row->cell_count, row->untimed.weight, row->untimed.samples,
                                        row->untimed.calls});
    }
    page_table_write(&groups, ",\n\"groups\":", data->stream);
    page_table_write(&rows, ",\n\"rows\":", data->stream);
}

/* Likewise a cell's tick, from the one before it in the row. */
static void add_cells(const struct data *data, const struct page_samples *samples)
{
    CLEANUP(page_table_free) struct page_table losses = {.names = {"tick"}};
    CLEANUP(page_table_free)
    struct page_table cells = {.names = {"tick", "weight", "samples", "calls"}};
    uint64_t tick = samples->tick;
    vector_for_each (cell, &samples->cells) {
        uint64_t before = cells.count && cell[-1].row == cell->row ? cell[-1].time : 0;
        if (cell->row == LOSS_ROW)
            page_table_add_row(&losses, (uint64_t[]){cell->time / tick});
        else
            page_table_add_row(&cells,
                               (uint64_t[]){(cell->time - before) / tick, cell->amount.weight,
                                            cell->amount.samples, cell->amount.calls});
    }
    page_table_write(&losses, ",\n\"losses\":", data->stream);
    page_table_write(&cells, ",\n\"cells\":", data->stream);
    uint64_t begin = samples->begin / tick;
    buffer_printf(&data->stream->pending,
                  ",\n\"tick\":%" PRIu64 ",\"extent\":[%" PRIu64 ",%" PRIu64 "]", tick, begin,
                  max_u64((samples->end + tick - 1) / tick, begin + 1));
}

static void add_paths(const struct data *data)
{
    for (size_t i = 0; i < data->paths.count; i++) {
        page_add_text(&data->stream->pending, i ? "," : ",\n\"paths\":[", data->paths.items[i]);
        stream_drain(data->stream);
    }
    buffer_add_byte(&data->stream->pending, ']');
}

void page_add_data(const struct writing *writing, struct page_samples *samples,
                   const uint32_t *event_of_type)
{
    const struct profile *profile = writing->profile;
    bool has_switch = profile_has_interpreter(profile) && !filters_drop_frames(writing->filters);
    CLEANUP(data_free)
    struct data data = {
        .profile = profile,
        .stream = writing->stream,
        .shown = {.profile = profile, .lines = true, .hides_interpreter = has_switch},
        .whole = {.profile = profile, .lines = true},
        .has_switch = has_switch,
    };
    list_rows(&data, samples, event_of_type);
    merge_rows(&data, samples, writing->filters);
    add_threads(&data);
    add_functions(&data);
    add_stacks(&data, &data.shown, ",\n\"stacks\":[");
    if (has_switch)
        add_stacks(&data, &data.whole, ",");
    buffer_add_byte(&data.stream->pending, ']');
    add_rows(&data);
    add_cells(&data, samples);
    add_paths(&data);
}
