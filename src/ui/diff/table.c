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
    const struct label *label = function->label;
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
    buffer_add_string(&text, label->name);
    if (label->line && *label->file)
        buffer_printf(&text, " (%s:%u)", base_name(label->file), label->line);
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

static void add_json_side(struct buffer *out, const struct comparison *comparison, enum side side)
{
    const struct totals *totals = comparison->sides[side];
    json_key(out, side_keys[side]);
    buffer_add_byte(out, '{');
    json_text(out, "file", comparison->names[side]);
    json_text(out, "event", totals->type.name);
    json_text(out, "unit", totals->type.unit);
    json_number(out, "samples", totals->event->measures.samples);
    json_number(out, "total", totals->event->measures.weight);
    buffer_add_byte(out, '}');
}

static void add_json_function(struct buffer *out, const struct comparison *comparison,
                              const struct function_change *function)
{
    json_begin_row(out);
    json_text(out, "name", function->label->name);
    json_text(out, "module", function->function.module);
    json_text(out, "kind",
              function->label->function ? code_kind_name(function->function.kind) : "process");
    if (comparison->sides[BEFORE]->filters->lines)
        json_number(out, "line", function->label->line);
    json_real(out, "change", function->self.growth);
    json_real(out, "noise", function->self.noise);
    json_text(out, "verdict", verdict_of(function));
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        json_key(out, side_keys[side]);
        buffer_add_byte(out, '{');
        json_number(out, "self", function->amounts.self[side]);
        json_number(out, "total", function->amounts.total[side]);
        if (comparison->has_calls)
            json_number(out, "calls", function->amounts.calls[side]);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, '}');
}

void diff_write_json(const struct comparison *comparison, struct stream *stream)
{
    struct buffer *out = &stream->pending;
    buffer_add_byte(out, '{');
    json_text(out, "compared", comparison->by_share ? "shares" : "amounts");
    add_json_side(out, comparison, BEFORE);
    add_json_side(out, comparison, AFTER);
    json_begin_list(out, "notes");
    vector_for_each (remark, &comparison->remarks)
        json_text_row(out, *remark);
    buffer_add_byte(out, ']');
    json_begin_list(out, "functions");
    vector_for_each (function, &comparison->functions)
        add_json_function(out, comparison, function);
    buffer_add_string(out, "]}\n");
}
