#include "ui/browser/plain_table.h"

#include "base/text.h"
#include "ui/browser/outline.h"
#include "ui/fields.h"
#include "ui/names.h"
#include "ui/report/amounts.h"

enum {
    ROWS_SHOWN = 20,
    MODULE_WIDTH = 24,
};

static void add_row(struct buffer *out, const struct selection *selection, const struct row *row)
{
    const struct profile *profile = selection->profile;
    const struct caption *caption = &row->subject->caption;
    add_percent(out, &selection->totals, row->cost.self);
    add_percent(out, &selection->totals, row->cost.total);
    buffer_add_byte(out, ' ');
    const char *module = module_name_of(profile, &profile->functions.items[caption->function]);
    size_t taken = add_shortened(out, module, MODULE_WIDTH);
    buffer_printf(out, "%*s  ", (int)(MODULE_WIDTH - taken), "");
    CLEANUP(buffer_free) struct buffer text = {0};
    if (caption->line)
        describe_caption(&text, caption);
    add_printable_line(out, text.size ? buffer_text(&text) : caption->name);
}

void add_plain_table(struct buffer *out, const struct selection *selection,
                     const struct live_status *status)
{
    const struct totals *totals = &selection->totals;
    CLEANUP(buffer_free) struct buffer line = {0};
    buffer_printf(&line, "%s: %s; ", status->state.bytes, status->samples.bytes);
    describe_trust(&line, totals);
    add_printable_line(out, buffer_text(&line));
    line.size = 0;
    const char *why_empty = status->awaits_names ? "reading debug information" : "idle";
    buffer_printf(&line, "%s: %s", totals->type.name,
                  totals->event->measures.weight ? "" : why_empty);
    describe_layers(&line, totals);
    add_printable_line(out, buffer_text(&line));

    CLEANUP(outline_free) struct outline outline = {0};
    outline_fill(&outline, selection);
    if (outline.rows.count)
        buffer_printf(out, "%7s %7s  %-*s  Function\n", "Self", "Total", MODULE_WIDTH, "Module");
    for (size_t i = 0;
         i < min_u64(outline.rows.count, ROWS_SHOWN) && outline.rows.items[i].cost.self; i++)
        add_row(out, selection, &outline.rows.items[i]);
    buffer_add_byte(out, '\n');
}
