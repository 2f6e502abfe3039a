#include "formats/html/page.h"

#include "analysis/authorship.h"
#include "analysis/caption_paths.h"
#include "base/map.h"
#include "formats/html/table.h"
#include "profile/gap.h"
#include "profile/level.h"
#include "profile/package.h"
#include "profile/wait.h"

#include <zlib.h>

/* Samples that differ only in their addresses read the same, and share one. */
struct page_row {
    uint32_t event;
    thread_id thread;
    bool is_waiting;
    uint32_t labels;
    path_id path, whole_path;
    struct measures untimed;
    uint32_t sample_row;
    size_t cell_count;
};

struct data {
    const struct profile *profile;
    struct stream *stream;
    struct json *json;
    struct caption_paths shown, whole;
    bool has_switch; /* for the interpreter's frames; without it, `whole` is not used */
    VECTOR(struct page_row) rows; /* in order; a group is those that differ only in their paths */
    struct string_pool paths;     /* files, modules and packages share one list */
};

static void data_free(struct data *data)
{
    caption_paths_free(&data->shown);
    caption_paths_free(&data->whole);
    vector_free(&data->rows);
    string_pool_free(&data->paths);
}

static int compare_groups(const struct page_row *a, const struct page_row *b)
{
    int order = compare_u64(key_of_pair(a->event, a->thread), key_of_pair(b->event, b->thread));
    return order ? order
                 : compare_u64(key_of_pair(a->is_waiting, a->labels),
                               key_of_pair(b->is_waiting, b->labels));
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
                      const uint32_t *event_of_type, const uint32_t *position_of_labels)
{
    for (uint32_t id = LOSS_ROW + 1; id < samples->rows.count; id++) {
        const struct sample_row *row = &samples->rows.items[id];
        struct page_row added = {
            .event = event_of_type[row->type],
            .thread = row->thread,
            .is_waiting = wait_of_sample(data->profile, row->stack, row->state) != WAIT_NONE,
            .labels = position_of_labels[row->labels],
            .path = caption_paths_find(&data->shown, row->stack),
            .whole_path = data->has_switch ? caption_paths_find(&data->whole, row->stack) : 0,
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
    struct json *json = data->json;
    json_array(json, "threads");
    json_text(json, NULL, NULL);
    for (thread_id id = 1; id < data->profile->threads.count; id++) {
        const struct thread *thread = &data->profile->threads.items[id];
        const struct process *process = process_of_thread(data->profile, id);
        json_array(json, NULL);
        json_signed(json, NULL, process->pid);
        json_signed(json, NULL, thread->tid);
        json_text(json, NULL, process->name);
        json_text(json, NULL, thread->name);
        json_end(json);
        stream_drain(data->stream);
    }
    json_end(json);
}

/* The same in another run, whichever namesakes that has, and after an edit that moves its line. */
static uint32_t identity_of(const struct profile *profile, const struct function *function)
{
    /* Generated code is listed in files that are named after the process. */
    const char *module =
        function->kind == CODE_JIT ? "" : profile->modules.items[function->module].path;
    const char *parts[] = {function->bare_name, function->signature, function->variant, module,
                           function->file};
    uLong checksum = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        checksum = crc32(checksum, (const Bytef *)parts[i], (uInt)strlen(parts[i]) + 1);
    return (uint32_t)checksum;
}

/* By the samples of all events, so that a function's author does not change with the menu. */
static struct authorship find_authors(const struct page_samples *samples)
{
    if (!profile_has_python(samples->profile))
        return (struct authorship){0};
    struct event_tally tally = {0};
    for (size_t id = LOSS_ROW + 1; id < samples->rows.count; id++) {
        const struct sample_row *row = &samples->rows.items[id];
        vector_push(&tally.entries,
                    (struct tally_entry){.stack = row->stack, .measures.weight = row->weight});
    }
    CLEANUP(cost_tree_free) struct cost_tree tree = cost_tree_build(samples->profile, false);
    cost_tree_weigh(&tree, &tally);
    vector_free(&tally.entries);
    return authorship_of(&tree);
}

static void add_functions(struct data *data, const struct page_samples *samples)
{
    const struct profile *profile = data->profile;
    struct json *json = data->json;
    CLEANUP(page_table_free)
    struct page_table table = {.names = {"module", "title", "pack", "isPackaged", "file", "line",
                                         "layer", "gap", "identity", "isSystem", "isOwn",
                                         "isCollector"}};
    CLEANUP(authorship_free) struct authorship authors = find_authors(samples);
    json_text(json, "ownPackage", authors.package ?: "");
    CLEANUP(buffer_free) struct buffer text = {0};
    json_array(json, "names");
    vector_for_each (function, &profile->functions) {
        json_text(json, NULL, function->name);
        uint32_t module =
            string_pool_position(&data->paths, profile->modules.items[function->module].path);
        uint32_t title =
            string_pool_position(&data->paths, module_title(module_path_of(profile, function)));
        text.size = 0;
        describe_package(&text, profile, function);
        uint32_t package = string_pool_position(&data->paths, buffer_text(&text));
        bool is_system = function->kind == CODE_KERNEL || function->synthetic ||
                         is_standard_library(profile, function);
        bool is_own = authors.has_own && authors.by_function[table.count] == AUTHOR_OWN;
        page_table_add_row(
            &table, (uint64_t[]){module, title, package, is_in_python_package(profile, function),
                                 string_pool_position(&data->paths, function->file), function->line,
                                 layer_of_function(function, false), function->gap,
                                 identity_of(profile, function), is_system, is_own,
                                 function->synthetic == SYNTHETIC_COLLECTION});
        stream_drain(data->stream);
    }
    json_end(json);
    page_table_write(&table, json, "functions", data->stream);
    json_array(json, "advice");
    for (enum gap gap = 0; gap < GAP_COUNT; gap++)
        json_text(json, NULL, gap_texts[gap].advice);
    json_end(json);
}

static void add_stacks(struct data *data, const struct caption_paths *stacks)
{
    CLEANUP(page_table_free)
    struct page_table places = {.names = {"func", "layer", "file", "line"}};
    vector_for_each (caption, &stacks->captions)
        page_table_add_row(&places, (uint64_t[]){caption->function, caption->layer,
                                                 string_pool_position(&data->paths, caption->file),
                                                 caption->line});
    /* Most paths extend the one before, so the distance packs better than the caller itself. */
    CLEANUP(page_table_free) struct page_table paths = {.names = {"distance", "place"}};
    vector_for_each (path, &stacks->paths)
        page_table_add_row(&paths, (uint64_t[]){paths.count - path->caller, path->caption});
    json_object(data->json, NULL);
    page_table_write(&places, data->json, "places", data->stream);
    page_table_write(&paths, data->json, "paths", data->stream);
    json_end(data->json);
}

/* A row's path is given by its distance from the one before it in the group. */
static void add_rows(const struct data *data)
{
    CLEANUP(page_table_free)
    struct page_table groups = {.names = {"event", "thread", "waiting", "labels", "firstRow"}};
    CLEANUP(page_table_free)
    struct page_table rows = {
        .names = {"path", "wholePath", "cells", "weight", "samples", "calls"}};
    vector_for_each (row, &data->rows) {
        bool is_first = !rows.count || compare_groups(row - 1, row) != 0;
        if (is_first)
            page_table_add_row(&groups, (uint64_t[]){row->event, row->thread, row->is_waiting,
                                                     row->labels, rows.count});
        page_table_add_row(&rows,
                           (uint64_t[]){row->path - (is_first ? 0 : row[-1].path), row->whole_path,
                                        row->cell_count, row->untimed.weight, row->untimed.samples,
                                        row->untimed.calls});
    }
    page_table_write(&groups, data->json, "groups", data->stream);
    page_table_write(&rows, data->json, "rows", data->stream);
}

/* Likewise a cell's tick, from the one before it in the row. */
static void add_cells(const struct data *data, const struct page_samples *samples)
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
    page_table_write(&losses, data->json, "losses", data->stream);
    page_table_write(&cells, data->json, "cells", data->stream);
    uint64_t begin = samples->begin / tick;
    json_number(data->json, "tick", tick);
    json_array(data->json, "extent");
    json_number(data->json, NULL, begin);
    json_number(data->json, NULL, max_u64((samples->end + tick - 1) / tick, begin + 1));
    json_end(data->json);
}

static void add_paths(const struct data *data)
{
    json_array(data->json, "paths");
    vector_for_each (path, &data->paths.strings) {
        json_text(data->json, NULL, *path);
        stream_drain(data->stream);
    }
    json_end(data->json);
}

void page_add_data(struct json *json, const struct writing *writing, struct page_samples *samples,
                   const uint32_t *event_of_type)
{
    const struct profile *profile = writing->profile;
    bool has_switch = profile_has_interpreter(profile) && !filters_drop_frames(writing->filters);
    CLEANUP(data_free)
    struct data data = {
        .profile = profile,
        .stream = writing->stream,
        .json = json,
        .shown = {.profile = profile, .lines = true, .hides_interpreter = has_switch},
        .whole = {.profile = profile, .lines = true},
        .has_switch = has_switch,
    };
    AUTO_FREE uint32_t *position_of_labels = page_add_label_sets(json, writing);
    list_rows(&data, samples, event_of_type, position_of_labels);
    merge_rows(&data, samples, writing->filters);
    add_threads(&data);
    add_functions(&data, samples);
    json_array(json, "stacks");
    add_stacks(&data, &data.shown);
    if (has_switch)
        add_stacks(&data, &data.whole);
    json_end(json);
    add_rows(&data);
    add_cells(&data, samples);
    add_paths(&data);
}
