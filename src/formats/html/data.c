#include "formats/html/page.h"

#include "analysis/authorship.h"
#include "formats/html/rows.h"
#include "formats/html/table.h"
#include "profile/gap.h"
#include "profile/level.h"
#include "profile/package.h"

#include <libdeflate.h>

struct data {
    const struct profile *profile;
    struct stream *stream;
    struct json *json;
    struct caption_paths stacks;
    struct string_pool paths; /* files, modules and packages share one list */
};

static void data_free(struct data *data)
{
    caption_paths_free(&data->stacks);
    string_pool_free(&data->paths);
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
    uint32_t checksum = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        checksum = libdeflate_crc32(checksum, parts[i], strlen(parts[i]) + 1);
    return checksum;
}

/* By the samples of all events, so that a function's author does not change with the menu. */
static struct authorship find_authors(const struct page_samples *samples)
{
    if (!profile_has_python(samples->profile))
        return (struct authorship){0};
    const cell_list *lists[] = {&samples->cells, &samples->sums};
    AUTO_FREE bool *is_present = allocate(samples->profile->stacks.count, sizeof *is_present);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        vector_for_each (cell, lists[i])
            is_present[(stack_id)cell->row] = true;
    struct authorship authors = authorship_of_stacks(samples->profile, is_present);
    if (!authors.seeks_package)
        return authors;
    AUTO_FREE function_id *entry_points = authorship_entry_points(samples->profile);
    AUTO_FREE uint64_t *weights = allocate(samples->profile->functions.count, sizeof *weights);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        vector_for_each (cell, lists[i])
            weights[entry_points[(stack_id)cell->row]] += cell->amount.weight;
    authorship_seek_package(&authors, samples->profile, weights);
    return authors;
}

static void add_functions(struct data *data, const struct authorship *authors)
{
    const struct profile *profile = data->profile;
    struct json *json = data->json;
    CLEANUP(page_table_free)
    struct page_table table = {.names = {"module", "title", "pack", "isPackaged", "file", "line",
                                         "layer", "gap", "identity", "isSystem", "isOwn",
                                         "isCollector"}};
    json_text(json, "ownPackage", authors->package ?: "");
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
        bool is_own = authors->has_own && authors->by_function[table.count] == AUTHOR_OWN;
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

static void add_stacks(struct data *data)
{
    const struct caption_paths *stacks = &data->stacks;
    CLEANUP(page_table_free)
    struct page_table places = {.names = {"func", "layer", "file", "line", "isHidden"}};
    vector_for_each (caption, &stacks->captions)
        page_table_add_row(&places, (uint64_t[]){caption->function, caption->layer,
                                                 string_pool_position(&data->paths, caption->file),
                                                 caption->line, caption->is_hidden});
    /* Most paths extend the one before, so the distance packs better than the caller itself. */
    CLEANUP(page_table_free) struct page_table paths = {.names = {"distance", "place"}};
    vector_for_each (path, &stacks->paths)
        page_table_add_row(&paths, (uint64_t[]){paths.count - path->caller, path->caption});
    json_object(data->json, "stacks");
    page_table_write(&places, data->json, "places", data->stream);
    page_table_write(&paths, data->json, "paths", data->stream);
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
        .stacks = {profile, .lines = true, .hides_interpreter = has_switch, .keeps_hidden = true},
    };
    AUTO_FREE uint32_t *position_of_labels = page_add_label_sets(json, writing);
    CLEANUP(authorship_free) struct authorship authors = find_authors(samples);
    struct row_places places = {event_of_type, position_of_labels, &data.stacks};
    CLEANUP(page_rows_free)
    struct page_rows rows = page_rows_of(samples, &places, writing->filters);
    add_threads(&data);
    add_functions(&data, &authors);
    json_bool(json, "hasInterpreter", has_switch);
    add_stacks(&data);
    page_add_rows(json, writing->stream, &rows, samples);
    add_paths(&data);
}
