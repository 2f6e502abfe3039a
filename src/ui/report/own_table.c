#include "ui/report/own_table.h"

#include "analysis/costs/own_costs.h"
#include "base/system.h"
#include "base/text.h"
#include "process/source/file.h"
#include "profile/package.h"
#include "ui/fields.h"
#include "ui/names.h"
#include "ui/table.h"

enum {
    ROWS_MAX = 30,
    SOURCE_WIDTH = 44,
    NAME_WIDTH = 40,
    /* A callee is named if it has one such part of its line's own cost. */
    CALLEE_PARTS = 4,
};

static const struct limits {
    size_t rows;
    double least_percent;
} limits_by_size[] = {[OWN_TABLE_SHORT] = {9, 2}, [OWN_TABLE_LONG] = {ROWS_MAX, 1}};

struct own_table {
    struct table text;
    const struct totals *totals;
    size_t line_count;
};

/*
 * Gives the rows to whatever costs most: the next function with its first line, or a further line.
 * `counts` gets the lines of each function, and the result is the number of functions.
 */
static size_t share_out_rows(const struct own_costs *costs, const struct totals *totals,
                             const struct limits *limits, size_t counts[ROWS_MAX])
{
    const struct own_function *functions = costs->functions.items;
    size_t shown = 0;
    for (size_t room = limits->rows; room;) {
        size_t chosen = shown;
        uint64_t most = room > 1 && shown < costs->functions.count ? functions[shown].own : 0;
        for (size_t i = 0; i < shown; i++) {
            if (counts[i] < functions[i].lines.count &&
                functions[i].lines.items[counts[i]].own > most) {
                most = functions[i].lines.items[counts[i]].own;
                chosen = i;
            }
        }
        if (percent_of(most, totals->event->measures.weight) < limits->least_percent)
            break;
        counts[chosen]++;
        room -= 1 + (chosen == shown);
        shown += chosen == shown;
    }
    return shown;
}

static struct buffer *start_row(struct own_table *table, uint64_t own, uint64_t total)
{
    table_amount(&table->text, table->totals, own);
    table_share(&table->text, table->totals, total);
    return table_cell(&table->text);
}

static const char *file_of(const struct profile *profile, const struct location *place)
{
    return *place->file ? place->file : profile->functions.items[place->function].file;
}

/* Only what the recording has kept, which is the text that ran, and none with --no-source. */
static void add_source(struct buffer *cell, const struct profile *profile,
                       const struct location *place)
{
    CLEANUP(source_file_free) struct source_file file = {0};
    const char *text = source_file_from_profile(&file, profile, file_of(profile, place))
                           ? source_file_line(&file, place->line)
                           : NULL;
    if (text) {
        buffer_add_string(cell, "  ");
        add_shortened(cell, text + strspn(text, " \t"), SOURCE_WIDTH);
    }
}

static void add_callee(struct buffer *cell, const struct profile *profile, function_id id)
{
    const struct function *function = &profile->functions.items[id];
    bool is_import = function->kind == CODE_PYTHON && strcmp(function->bare_name, "<module>") == 0;
    CLEANUP(buffer_free) struct buffer package = {0};
    if (is_in_python_package(profile, function))
        describe_package(&package, profile, function);
    if (is_import && package.size) {
        buffer_printf(cell, "import %s", buffer_text(&package));
        return;
    }
    add_shortened(cell, function->bare_name, NAME_WIDTH);
    if (package.size)
        buffer_printf(cell, " (%s)", buffer_text(&package));
}

static void add_line(struct own_table *table, const struct own_line *line)
{
    const struct profile *profile = table->totals->profile;
    table->line_count++;
    struct buffer *cell = start_row(table, line->own, line->sum.cost.total);
    buffer_printf(cell, "  %s:%u", base_name(file_of(profile, &line->place)), line->place.line);
    add_source(cell, profile, &line->place);
    cell = table_cell(&table->text);
    if (line->callee && line->callee_weight >= line->own / CALLEE_PARTS) {
        buffer_printf(cell, "%3.0f%% ",
                      percent_of(line->callee_weight, table->totals->event->measures.weight));
        add_callee(cell, profile, line->callee);
    }
}

/* A trace has the time between calls on the first line, where it was not spent. */
static bool is_true_line(const struct totals *totals, const struct own_line *line)
{
    uint32_t first = totals->profile->functions.items[line->place.function].line;
    return line->place.line && !(totals_are_traced(totals) && line->place.line == first);
}

static void add_function(struct own_table *table, const struct own_function *cost,
                         size_t line_count)
{
    const struct profile *profile = table->totals->profile;
    struct buffer *cell = start_row(table, cost->own, cost->sum.cost.total);
    add_shortened(cell, profile->functions.items[cost->function].name, NAME_WIDTH);
    buffer_printf(cell, " (%s)", module_name_of(profile, cost->function));
    if (cost->caller.line)
        buffer_printf(cell, ", %sfrom %s:%u",
                      cost->caller_weight < cost->sum.cost.total / 10 * 9 ? "partly " : "",
                      base_name(file_of(profile, &cost->caller)), cost->caller.line);
    table_cell(&table->text);
    for (size_t i = 0; i < line_count; i++)
        if (is_true_line(table->totals, &cost->lines.items[i]))
            add_line(table, &cost->lines.items[i]);
}

static void add_table(struct buffer *out, const struct totals *totals, const struct cost_tree *tree,
                      enum own_table_size size)
{
    CLEANUP(own_costs_free) struct own_costs costs = own_costs_of(tree);
    struct own_table table = {.totals = totals};
    AUTO_FREE char *title =
        format_string("%s%s, with the libraries that it uses",
                      costs.package ? "The code of " : "Your code", costs.package ?: "");
    table_amount_column(&table.text, "Own");
    table_column(&table.text, "Total", ALIGN_RIGHT);
    table_column(&table.text, title, ALIGN_LEFT);
    table_column(&table.text, "Calls", ALIGN_LEFT);
    size_t line_counts[ROWS_MAX] = {0};
    size_t shown = share_out_rows(&costs, totals, &limits_by_size[size], line_counts);
    for (size_t i = 0; i < shown; i++)
        add_function(&table, &costs.functions.items[i], line_counts[i]);
    size_t start = out->size;
    table_finish(&table.text, out);
    /* A trace's own table says as much. */
    if (!table.line_count && totals_are_traced(totals))
        out->size = start;
}

void own_table_add(struct buffer *out, const struct totals *totals, const struct cost_tree *tree,
                   enum own_table_size size)
{
    if (profile_has_python(totals->profile))
        add_table(out, totals, tree, size);
}
