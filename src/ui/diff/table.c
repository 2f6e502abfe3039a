/* A comparison as a table of functions, in text and in JSON. */
#include "ui/diff/diff.h"

#include "base/text.h"
#include "io/json.h"
#include "ui/fields.h"
#include "ui/table.h"

enum {
    /* Rows that only noise has changed are many, and say little. */
    NOISE_ROWS_SHOWN = 15,
};

static void add_columns(struct table *table, const struct comparison *comparison)
{
    table_column(table, "Self", ALIGN_RIGHT);
    table_column(table, "Noise", ALIGN_RIGHT);
    table_column(table, "Verdict", ALIGN_LEFT);
    table_column(table, "Before", ALIGN_RIGHT);
    table_column(table, "After", ALIGN_RIGHT);
    table_column(table, "Total", ALIGN_RIGHT);
    if (comparison->has_calls)
        table_column(table, "Calls", ALIGN_RIGHT);
    table_column(table, "Module", ALIGN_LEFT);
    table_column(table, "Function", ALIGN_LEFT);
}

static void add_row(struct table *table, const struct comparison *comparison,
                    const struct function_change *function)
{
    buffer_printf(table_cell(table), "%+.2f%%", function->self.growth);
    buffer_printf(table_cell(table), "%.2f%%", function->self.noise);
    buffer_add_string(table_cell(table), verdict_of(function));
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        describe_compared(table_cell(table), comparison, side, function->amounts.self[side]);
    buffer_printf(table_cell(table), "%+.2f%%", function->total.growth);
    if (comparison->has_calls)
        buffer_printf(table_cell(table), "%s -> %s",
                      count_text(function->amounts.calls[BEFORE]).text,
                      count_text(function->amounts.calls[AFTER]).text);
    const char *nowhere = function->function.kind == CODE_KERNEL ? "[kernel]" : "-";
    table_module(table, *function->function.module ? function->function.module : nowhere);
    describe_name_and_line(table_cell(table), function->caption);
}

static void add_header(struct buffer *out, const struct comparison *comparison)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    for (enum side side = BEFORE; side < SIDE_COUNT; side++, text.size = 0) {
        describe_side(&text, comparison, side);
        add_field(out, side == BEFORE ? "Before:" : "After:", buffer_text(&text));
    }
    if (!comparison->by_share) {
        buffer_printf(&text, "%+.2f%%", change_of(comparison, comparison->nodes[0].total).growth);
        add_field(out, "Overall:", buffer_text(&text));
    }
    add_field(out, "Changes:",
              comparison->by_share ? "in percentage points of each file's own total"
                                   : "in percent of the total before");
    vector_for_each (remark, &comparison->remarks)
        add_field(out, "Note:", *remark);
}

void diff_write_text(const struct comparison *comparison, struct stream *stream)
{
    struct table table = {0};
    add_columns(&table, comparison);
    size_t within_noise = 0;
    vector_for_each (function, &comparison->functions) {
        if (!function->amounts.self[BEFORE] && !function->amounts.self[AFTER])
            continue;
        if (is_beyond_noise(function->self) || ++within_noise <= NOISE_ROWS_SHOWN)
            add_row(&table, comparison, function);
    }
    add_header(&stream->pending, comparison);
    table_finish(&table, &stream->pending);
    if (within_noise > NOISE_ROWS_SHOWN)
        buffer_printf(&stream->pending, "  and %zu more within noise, which --json lists\n",
                      within_noise - NOISE_ROWS_SHOWN);
}

static const char *const side_keys[SIDE_COUNT] = {"before", "after"};

static void add_json_side(struct json *json, const struct comparison *comparison, enum side side)
{
    const struct totals *totals = comparison->sides[side];
    json_object(json, side_keys[side]);
    json_text(json, "file", comparison->names[side]);
    json_text(json, "event", totals->type.name);
    json_text(json, "unit", totals->type.unit);
    json_number(json, "samples", totals->event->measures.samples);
    json_number(json, "total", totals->event->measures.weight);
    json_end(json);
}

static void add_json_function(struct json *json, const struct comparison *comparison,
                              const struct function_change *function)
{
    json_object(json, NULL);
    json_text(json, "name", function->caption->name);
    json_text(json, "module", function->function.module);
    json_text(json, "kind",
              function->caption->function ? code_kind_name(function->function.kind) : "process");
    if (comparison->sides[BEFORE]->filters->lines)
        json_number(json, "line", function->caption->line);
    json_real(json, "change", function->self.growth);
    json_real(json, "noise", function->self.noise);
    json_text(json, "verdict", verdict_of(function));
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        json_object(json, side_keys[side]);
        json_number(json, "self", function->amounts.self[side]);
        json_number(json, "total", function->amounts.total[side]);
        if (comparison->has_calls)
            json_number(json, "calls", function->amounts.calls[side]);
        json_end(json);
    }
    json_end(json);
}

void diff_write_json(const struct comparison *comparison, struct stream *stream)
{
    struct json *json = &(struct json){.out = &stream->pending};
    json_object(json, NULL);
    json_text(json, "compared", comparison->by_share ? "shares" : "amounts");
    add_json_side(json, comparison, BEFORE);
    add_json_side(json, comparison, AFTER);
    json_rows(json, "notes");
    vector_for_each (remark, &comparison->remarks)
        json_text(json, NULL, *remark);
    json_end(json);
    json_rows(json, "functions");
    vector_for_each (function, &comparison->functions)
        add_json_function(json, comparison, function);
    json_end(json);
    json_finish(json);
}
