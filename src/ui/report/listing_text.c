#include "ui/report/listing_text.h"

#include "base/text.h"
#include "disassembly/annotation.h"
#include "ui/fields.h"
#include "ui/names.h"

#include <inttypes.h>

enum {
    CALLEE_SIZE_MAX = 100,
    SHARE_COLUMN_WIDTH = 8,
};

static void add_share(struct buffer *line, uint64_t weight, uint64_t whole)
{
    if (weight)
        buffer_printf(line, "%6.2f%% ", percent_of(weight, whole));
    else
        buffer_printf(line, "%*s", SHARE_COLUMN_WIDTH, "");
}

/* Everything goes through here, and so is escaped. */
static void end_line(struct buffer *out, struct buffer *line)
{
    while (line->size && line->bytes[line->size - 1] == ' ')
        line->size--;
    add_printable_line(out, buffer_text(line));
    line->size = 0;
}

static void add_row_with_cost(struct buffer *line, const struct totals *totals,
                              const struct listing_row *row)
{
    const struct annotation_row *instruction = row->annotated;
    if (instruction)
        add_share(line, instruction->sampled, row->annotation->sampled);
    add_share(line, row->cost ? row->cost->sum.cost.self : 0, totals->event->measures.weight);
    add_share(line, row->cost ? row->cost->sum.cost.total : 0, totals->event->measures.weight);
    if (instruction)
        buffer_printf(line, "%8" PRIx64 " %c %s", instruction->label,
                      instruction->is_target ? '>' : ' ', row->text);
    else
        buffer_printf(line, "%6.0u  %s", row->line, row->text);
    CLEANUP(buffer_free) struct buffer callees = {0};
    if (row->cost && !(instruction && instruction->names_callee))
        describe_callees(&callees, totals->profile, row->cost);
    if (!callees.size)
        return;
    buffer_add_string(line, *row->text ? "    -> " : "-> ");
    if (callees.size > CALLEE_SIZE_MAX)
        add_short_name(line, buffer_text(&callees));
    else
        buffer_add_string(line, buffer_text(&callees));
}

void add_basis_of_shares(struct buffer *out, const struct totals *totals)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    buffer_add_string(&line, "Shares are of ");
    describe_amount(&line, totals);
    buffer_add_string(&line, "; ");
    describe_trust(&line, totals);
    end_line(out, &line);
}

void add_listing_heading(struct buffer *out, const struct totals *totals, const char *title,
                         const struct cost *cost)
{
    uint64_t whole = totals->event->measures.weight;
    CLEANUP(buffer_free) struct buffer line = {0};
    buffer_printf(&line, "%s: self %.2f%% (", title, percent_of(cost->self, whole));
    describe_weight(&line, totals, cost->self);
    buffer_printf(&line, "), total %.2f%% (", percent_of(cost->total, whole));
    describe_weight(&line, totals, cost->total);
    buffer_add_byte(&line, ')');
    buffer_add_byte(out, '\n');
    end_line(out, &line);
}

char *title_of_function(const struct profile *profile, function_id function, function_id host)
{
    const char *name = profile->functions.items[function].name;
    return host ? format_string("%s [inlined in %s]", name, profile->functions.items[host].name)
                : format_string("%s (%s)", name, module_name_of(profile, function));
}

void add_listing(struct buffer *out, const struct totals *totals, const listing *rows)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    bool has_titles = false;
    vector_for_each (row, rows) {
        if (row->annotated && !has_titles)
            buffer_printf(out, "%7s %7s %7s %8s\n", "Sampled", "Self", "Total", "Address");
        else if (row->kind == LISTING_LINE && !has_titles)
            buffer_printf(out, "%7s %7s %6s\n", "Self", "Total", "Line");
        has_titles |= row->kind == LISTING_LINE || row->annotated;
        if (row->kind == LISTING_LINE || row->kind == LISTING_INSTRUCTION)
            add_row_with_cost(&line, totals, row);
        else if (row->kind == LISTING_SKIPPED)
            buffer_printf(&line, "%*s", row->annotated ? 32 : 22, row->text);
        else
            buffer_printf(&line, "%*s%s", row->annotated ? 3 * SHARE_COLUMN_WIDTH : 0, "",
                          row->text);
        end_line(out, &line);
    }
}
