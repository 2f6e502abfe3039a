/*
 * A comparison as a short comment on a pull request, in GitHub's Markdown.
 *
 * Whatever may hold a user's text goes into a code span. Only there is it sure to become no markup,
 * no link and no mention of a person.
 */
#include "ui/diff/diff.h"

#include "analysis/comparison/gate.h"
#include "ui/diff/table.h"
#include "ui/fields.h"

enum {
    ROWS_MAX = 10,
    NAME_WIDTH_MAX = 120,
    SENTENCE_WIDTH_MAX = 500,
};

/* In a table, a bar has to be escaped even within a code span. */
static void add_code(struct buffer *out, const char *text, bool in_table)
{
    CLEANUP(buffer_free) struct buffer safe = {0};
    add_shortened(&safe, *text ? text : "-", in_table ? NAME_WIDTH_MAX : SENTENCE_WIDTH_MAX);
    size_t fence = 1;
    for (const char *next = buffer_text(&safe); *next; next++)
        fence = max_u64(fence, strspn(next, "`") + 1);
    const char *padding = fence > 1 ? " " : "";
    memset(buffer_extend(out, fence), '`', fence);
    buffer_add_string(out, padding);
    for (const char *next = safe.bytes; *next; next++)
        buffer_printf(out, "%s%c", in_table && *next == '|' ? "\\" : "", *next);
    buffer_add_string(out, padding);
    memset(buffer_extend(out, fence), '`', fence);
}

/* Takes the text out of the buffer. A unit too can come from the input. */
static void add_cell(struct buffer *out, struct buffer *text)
{
    buffer_add_string(out, " ");
    add_code(out, buffer_text(text), true);
    buffer_add_string(out, " |");
    text->size = 0;
}

static void add_row(struct buffer *out, const struct comparison *comparison,
                    const struct function_change *function)
{
    bool leads = function->explained != 0;
    const struct amount *amount = leads ? &function->amounts.total : &function->amounts.self;
    struct change change = leads ? function->total : function->self;
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_add_string(out, "|");
    describe_name_and_line(&text, function->caption);
    add_cell(out, &text);
    buffer_add_string(&text, module_shown_for(function));
    add_cell(out, &text);
    buffer_printf(out, " %s | %+.2f%% | %.2f%% | %s |", leads ? "total" : "self", change.growth,
                  change.noise, verdict_of(change, &function->amounts.total));
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        describe_compared(&text, comparison, side, amount->weights[side]);
        add_cell(out, &text);
    }
    buffer_add_string(out, " ");
    describe_own_change(out, comparison, amount);
    buffer_add_string(out, " |\n");
}

static void add_table(struct buffer *out, const struct comparison *comparison)
{
    size_t count = 0;
    vector_for_each (function, &comparison->functions) {
        if (!function->explained && !is_beyond_noise(function->self))
            continue;
        if (!count)
            buffer_add_string(out,
                              "\n| Function | Module | Cost | Change | Noise | Verdict | Before "
                              "| After | Itself |\n|---|---|---|--:|--:|---|--:|--:|--:|\n");
        if (++count <= ROWS_MAX)
            add_row(out, comparison, function);
    }
    if (count)
        buffer_printf(out, "\nChanges are %s.", unit_of_changes(comparison));
    else
        buffer_add_string(out, "\nNo single function has changed beyond its noise.");
    if (count > ROWS_MAX)
        buffer_printf(out, " Not shown: %zu more.", count - ROWS_MAX);
    buffer_add_byte(out, '\n');
}

static void add_item(struct buffer *out, const char *title, const char *text)
{
    buffer_printf(out, "- %s: ", title);
    add_code(out, text, false);
    buffer_add_byte(out, '\n');
}

void diff_write_markdown(const struct comparison *comparison, struct stream *stream)
{
    struct buffer *out = &stream->pending;
    CLEANUP(remark_list_free) remark_list failures = gate_failures(comparison);
    double limit = comparison->options.limit;
    if (limit >= 0)
        buffer_printf(out, "**%s above %g%%**\n\n", failures.count ? "Regression" : "No regression",
                      limit);
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!comparison->by_share) {
        describe_overall(&text, comparison);
        add_item(out, "Overall", buffer_text(&text));
    }
    add_item(out, "Before", comparison->names[BEFORE]);
    add_item(out, "After", comparison->names[AFTER]);
    vector_for_each (remark, &comparison->remarks)
        add_item(out, "Note", *remark);
    add_table(out, comparison);
}
