#include "formats/html/data.h"

#include "base/hash.h"
#include "base/map.h"
#include "formats/html/table.h"
#include "profile/gap.h"
#include "profile/label_paths.h"

/* Samples that differ only in their addresses read the same, and share one. */
struct page_row {
    struct sample_row first;
    path_id path, whole_path;
};

struct data {
    const struct profile *profile;
    struct stream *stream;
    struct label_paths shown, whole;
    bool has_switch; /* for the interpreter's frames; without it, `whole` is not used */
    VECTOR(struct page_row) rows;
    struct hash_index row_index;
    uint32_t *merged_rows; /* by row of the samples */
    VECTOR(const char *) paths;
    struct map path_numbers;
};

static void data_free(struct data *data)
{
    label_paths_free(&data->shown);
    label_paths_free(&data->whole);
    vector_free(&data->rows);
    hash_index_free(&data->row_index);
    free(data->merged_rows);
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

static bool has_interpreter(const struct profile *profile)
{
    vector_for_each (function, &profile->functions)
        if (function->role != ROLE_ORDINARY)
            return true;
    return false;
}

static uint32_t merge_row(struct data *data, const struct sample_row *row)
{
    struct page_row added = {
        .first = *row,
        .path = label_paths_find(&data->shown, row->stack),
        .whole_path = data->has_switch ? label_paths_find(&data->whole, row->stack) : 0,
    };
    uint64_t hash =
        hash_mix(key_of_pair(row->type, row->thread), key_of_pair(added.path, added.whole_path));
    hash_index_for_each (probe, &data->row_index, hash) {
        struct page_row *known = &data->rows.items[probe.row];
        if (known->first.type == row->type && known->first.thread == row->thread &&
            known->first.is_waiting == row->is_waiting && known->path == added.path &&
            known->whole_path == added.whole_path) {
            amount_add(&known->first.untimed, row->untimed);
            return probe.row;
        }
    }
    hash_index_add(&data->row_index, hash, (uint32_t)data->rows.count);
    vector_push(&data->rows, added);
    return (uint32_t)data->rows.count - 1;
}

static void merge_rows(struct data *data, const struct page_samples *samples)
{
    data->merged_rows = allocate(samples->rows.count, sizeof *data->merged_rows);
    vector_resize(&data->rows, LOSS_ROW + 1);
    for (size_t row = LOSS_ROW + 1; row < samples->rows.count; row++)
        data->merged_rows[row] = merge_row(data, &samples->rows.items[row]);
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

static void add_rows(const struct data *data, const uint32_t *event_of_type)
{
    CLEANUP(page_table_free)
    struct page_table table = {
        .names = {"event", "thread", "waiting", "path", "wholePath", "weight", "samples", "calls"}};
    vector_for_each (row, &data->rows) {
        const struct sample_row *first = &row->first;
        uint32_t event = table.count == LOSS_ROW ? 0 : event_of_type[first->type];
        page_table_add_row(&table, (uint64_t[]){event, first->thread, first->is_waiting, row->path,
                                                row->whole_path, first->untimed.weight,
                                                first->untimed.samples, first->untimed.calls});
    }
    page_table_write(&table, ",\n\"rows\":", data->stream);
}

static void add_cells(const struct data *data, const struct page_samples *samples)
{
    CLEANUP(page_table_free)
    struct page_table table = {.names = {"tick", "row", "weight", "samples", "calls"}};
    uint64_t time = 0;
    vector_for_each (cell, &samples->cells) {
        const struct amount *amount = &cell->amount;
        page_table_add_row(&table, (uint64_t[]){(cell->time - time) / samples->tick,
                                                data->merged_rows[cell->row], amount->weight,
                                                amount->samples, amount->calls});
        time = cell->time;
    }
    page_table_write(&table, ",\n\"cells\":", data->stream);
}

static void add_paths(const struct data *data)
{
    for (size_t i = 0; i < data->paths.count; i++) {
        page_add_text(&data->stream->pending, i ? "," : ",\n\"paths\":[", data->paths.items[i]);
        stream_drain(data->stream);
    }
    buffer_add_byte(&data->stream->pending, ']');
}

void page_add_data(const struct writing *writing, const struct page_samples *samples,
                   const uint32_t *event_of_type)
{
    const struct profile *profile = writing->profile;
    bool has_switch = has_interpreter(profile) && !filters_drop_frames(writing->filters);
    CLEANUP(data_free)
    struct data data = {
        .profile = profile,
        .stream = writing->stream,
        .shown = {.profile = profile, .lines = true, .hides_interpreter = has_switch},
        .whole = {.profile = profile, .lines = true},
        .has_switch = has_switch,
    };
    merge_rows(&data, samples);
    add_threads(&data);
    add_functions(&data);
    add_stacks(&data, &data.shown, ",\n\"stacks\":[");
    if (has_switch)
        add_stacks(&data, &data.whole, ",");
    buffer_add_byte(&data.stream->pending, ']');
    add_rows(&data, event_of_type);
    add_cells(&data, samples);
    add_paths(&data);
}
