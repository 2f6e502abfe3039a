/* A comparison as a table of functions, in text and in JSON. */
#include "ui/diff/diff.h"

#include "base/system.h"
#include "base/text.h"
#include "io/json.h"
#include "ui/fields.h"

enum {
    /* Rows that only noise has changed are many, and say little. */
    NOISE_ROWS_SHOWN = 15,
};

enum column {
    COLUMN_GROWTH,
    COLUMN_NOISE,
    COLUMN_VERDICT,
    COLUMN_BEFORE,
    COLUMN_AFTER,
    COLUMN_TOTAL,
    COLUMN_CALLS,
    COLUMN_MODULE,
    COLUMN_FUNCTION,
    COLUMN_COUNT
};

/* Printable text. A column whose title is empty is left out. */
struct row {
    char *cells[COLUMN_COUNT];
};

typedef VECTOR(struct row) row_list;

static void row_list_free(row_list *rows)
{
    vector_for_each (row, rows)
        for (enum column column = 0; column < COLUMN_COUNT; column++)
            free(row->cells[column]);
    vector_free(rows);
}

/* Empties the text. */
static char *take_cell(struct buffer *text)
{
    struct buffer cell = {0};
    buffer_add_printable(&cell, buffer_text(text));
    text->size = 0;
    return buffer_text(&cell);
}

static struct row title_row(const struct comparison *comparison)
{
    const char *titles[COLUMN_COUNT] = {"Self",  "Noise", "Verdict", "Before",  "After",
                                        "Total", "",      "Module",  "Function"};
    titles[COLUMN_CALLS] = comparison->has_calls ? "Calls" : "";
    struct row row;
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        row.cells[column] = copy_string(titles[column]);
    return row;
}

static struct row row_of(const struct comparison *comparison,
                         const struct function_change *function)
{
    const struct amounts *amounts = &function->amounts;
    const struct caption *caption = function->caption;
    struct row row = {{
        [COLUMN_GROWTH] = format_string("%+.2f%%", function->self.growth),
        [COLUMN_NOISE] = format_string("%.2f%%", function->self.noise),
        [COLUMN_VERDICT] = copy_string(verdict_of(function)),
        [COLUMN_TOTAL] = format_string("%+.2f%%", function->total.growth),
    }};
    CLEANUP(buffer_free) struct buffer text = {0};
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        describe_compared(&text, comparison, side, amounts->self[side]);
        row.cells[COLUMN_BEFORE + side] = take_cell(&text);
    }
    buffer_add_count(&text, amounts->calls[BEFORE]);
    buffer_add_string(&text, " -> ");
    buffer_add_count(&text, amounts->calls[AFTER]);
    row.cells[COLUMN_CALLS] = take_cell(&text);
    const char *nowhere = function->function.kind == CODE_KERNEL ? "[kernel]" : "-";
    struct buffer module = {0};
    add_shortened(&module, *function->function.module ? function->function.module : nowhere,
                  MAX_MODULE_WIDTH);
    row.cells[COLUMN_MODULE] = buffer_text(&module);
    buffer_add_string(&text, caption->name);
    if (caption->line && *caption->file)
        buffer_printf(&text, " (%s:%u)", base_name(caption->file), caption->line);
    row.cells[COLUMN_FUNCTION] = take_cell(&text);
    return row;
}

static void add_rows(struct buffer *out, const row_list *rows)
{
    size_t widths[COLUMN_COUNT] = {0};
    vector_for_each (row, rows)
        for (enum column column = 0; column < COLUMN_FUNCTION; column++)
            widths[column] = (size_t)max_u64(widths[column], text_length(row->cells[column]));
    vector_for_each (row, rows) {
        for (enum column column = 0; column < COLUMN_FUNCTION; column++) {
            if (!*rows->items[0].cells[column])
                continue;
            const char *cell = row->cells[column];
            int padding = (int)(widths[column] - text_length(cell));
            bool is_text = column == COLUMN_VERDICT || column == COLUMN_MODULE;
            buffer_printf(out, "%*s%s%*s  ", is_text ? 0 : padding, "", cell, is_text ? padding : 0,
                          "");
        }
        buffer_printf(out, "%s\n", row->cells[COLUMN_FUNCTION]);
    }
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
    buffer_add_byte(out, '\n');
}

void diff_write_text(const struct comparison *comparison, struct stream *stream)
{
    CLEANUP(row_list_free) row_list rows = {0};
    vector_push(&rows, title_row(comparison));
    size_t within_noise = 0;
    vector_for_each (function, &comparison->functions) {
        if (!function->amounts.self[BEFORE] && !function->amounts.self[AFTER])
            continue;
        if (is_beyond_noise(function->self) || ++within_noise <= NOISE_ROWS_SHOWN)
            vector_push(&rows, row_of(comparison, function));
    }
    add_header(&stream->pending, comparison);
    add_rows(&stream->pending, &rows);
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
