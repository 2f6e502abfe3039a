/* A comparison as tables of functions in plain text. */
#include "ui/diff/table.h"

#include "base/text.h"
#include "ui/diff/diff.h"
#include "ui/fields.h"
#include "ui/table.h"

#include <math.h>

/* A change of self time that is this near to that of the total says the same. */
#define SELF_TOLERANCE 0.2

enum {
    /* Rows that only noise has changed, or next to nothing, are many and say little. */
    MINOR_ROWS_SHOWN = 15,
};

/* A table is about self time, or about the totals of the leads. */
static void add_columns(struct table *table, const struct comparison *comparison, bool of_leads)
{
    table_column(table, of_leads ? "Total" : "Self", ALIGN_RIGHT);
    table_column(table, "Noise", ALIGN_RIGHT);
    table_column(table, "Verdict", ALIGN_LEFT);
    table_column(table, "Before", ALIGN_RIGHT);
    table_column(table, "After", ALIGN_RIGHT);
    table_column(table, of_leads ? "Itself" : "Total", ALIGN_RIGHT);
    if (comparison->has_calls)
        table_column(table, "Calls", ALIGN_RIGHT);
    table_column(table, "Module", ALIGN_LEFT);
    table_column(table, "Function", ALIGN_LEFT);
}

void describe_own_change(struct buffer *text, const struct comparison *comparison,
                         const struct amount *amount)
{
    double before = percent_at(comparison, BEFORE, amount->weights[BEFORE]);
    double after = percent_at(comparison, AFTER, amount->weights[AFTER]);
    if (before > 0)
        buffer_printf(text, "%+.0f%%", 100 * (after / before - 1));
    else
        buffer_add_string(text, "-");
}

const char *module_shown_for(const struct function_change *function)
{
    const char *nowhere = function->function.kind == CODE_KERNEL ? "[kernel]" : "-";
    return *function->function.module ? function->function.module : nowhere;
}

static void add_row(struct table *table, const struct comparison *comparison,
                    const struct function_change *function, bool of_leads)
{
    const struct amounts *amounts = &function->amounts;
    const struct amount *amount = of_leads ? &amounts->total : &amounts->self;
    struct change change = of_leads ? function->total : function->self;
    buffer_printf(table_cell(table), "%+.2f%%", change.growth);
    buffer_printf(table_cell(table), "%.2f%%", change.noise);
    buffer_add_string(table_cell(table), verdict_of(change, &amounts->total));
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        describe_compared(table_cell(table), comparison, side, amount->weights[side]);
    if (of_leads)
        describe_own_change(table_cell(table), comparison, amount);
    else
        buffer_printf(table_cell(table), "%+.2f%%", function->total.growth);
    if (comparison->has_calls)
        buffer_printf(table_cell(table), "%s -> %s",
                      count_text(mean_of(comparison, BEFORE, amounts->calls[BEFORE])).text,
                      count_text(mean_of(comparison, AFTER, amounts->calls[AFTER])).text);
    table_module(table, module_shown_for(function));
    describe_name_and_line(table_cell(table), function->caption);
}

void describe_overall(struct buffer *text, const struct comparison *comparison)
{
    const double *per = comparison->options.per;
    buffer_printf(text, "%+.2f%%, %s the noise of %.2f%%: from ", comparison->overall.growth,
                  is_beyond_noise(comparison->overall) ? "beyond" : "within",
                  comparison->overall.noise);
    describe_compared(text, comparison, BEFORE, comparison->sums[BEFORE].weight);
    buffer_add_string(text, " to ");
    describe_compared(text, comparison, AFTER, comparison->sums[AFTER].weight);
    if (per[BEFORE])
        buffer_printf(text, " for each of %.15g and %.15g items", per[BEFORE], per[AFTER]);
}

const char *unit_of_changes(const struct comparison *comparison)
{
    return comparison->by_share ? "in percentage points of each file's own total"
                                : "in percent of the total before";
}

static void add_header(struct buffer *out, const struct comparison *comparison)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    for (enum side side = BEFORE; side < SIDE_COUNT; side++, text.size = 0) {
        describe_side(&text, comparison, side);
        add_field(out, side == BEFORE ? "Before:" : "After:", buffer_text(&text));
    }
    if (!comparison->by_share) {
        describe_overall(&text, comparison);
        add_field(out, "Overall:", buffer_text(&text));
    }
    add_field(out, "Changes:", unit_of_changes(comparison));
    vector_for_each (remark, &comparison->remarks)
        add_field(out, "Note:", *remark);
}

/* Leads that have changed only in their self time head the other table anyway. */
static void add_leads(struct buffer *out, const struct comparison *comparison)
{
    bool says_more = false;
    vector_for_each (function, &comparison->functions)
        says_more |= function->explained &&
                     (!is_beyond_noise(function->self) ||
                      fabs(function->self.growth / function->total.growth - 1) > SELF_TOLERANCE);
    struct table table = {0};
    add_columns(&table, comparison, true);
    vector_for_each (function, &comparison->functions)
        if (says_more && function->explained)
            add_row(&table, comparison, function, true);
    table_finish(&table, out);
}

/* Measured costs have no sampling noise, so nearly all of them differ, but most by "0.00%". */
static bool stands_out(struct change change)
{
    return is_beyond_noise(change) && fabs(change.growth) >= 0.005;
}

static int compare_self_changes(const void *left, const void *right)
{
    const struct function_change *a = *(const struct function_change *const *)left;
    const struct function_change *b = *(const struct function_change *const *)right;
    double excess = fabs(b->self.growth) - fabs(a->self.growth);
    return stands_out(b->self) - stands_out(a->self)
               ?: (excess > 0) - (excess < 0) ?: (a > b) - (a < b);
}

void diff_write_text(const struct comparison *comparison, struct stream *stream)
{
    add_header(&stream->pending, comparison);
    add_leads(&stream->pending, comparison);
    VECTOR(const struct function_change *) rows = {0};
    vector_for_each (function, &comparison->functions)
        if (function->amounts.self.weights[BEFORE] || function->amounts.self.weights[AFTER])
            vector_push(&rows, function);
    vector_sort(&rows, compare_self_changes);
    struct table table = {0};
    add_columns(&table, comparison, false);
    size_t minor = 0;
    vector_for_each (row, &rows)
        if (stands_out((*row)->self) || ++minor <= MINOR_ROWS_SHOWN)
            add_row(&table, comparison, *row, false);
    vector_free(&rows);
    table_finish(&table, &stream->pending);
    if (minor > MINOR_ROWS_SHOWN)
        buffer_printf(&stream->pending,
                      "  and %zu more within noise or near 0%%, which --json lists\n",
                      minor - MINOR_ROWS_SHOWN);
}
