#include "ui/report/amounts.h"

#include "base/text.h"

#include <string.h>

void add_percent(struct buffer *out, const struct totals *totals, uint64_t weight)
{
    buffer_printf(out, "%6.2f%% ", percent_of(weight, totals->event->measures.weight));
}

void add_amount(struct buffer *out, const struct totals *totals, uint64_t weight, int width)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    CLEANUP(buffer_free) struct buffer safe = {0};
    describe_weight(&text, totals, weight);
    buffer_add_printable(&safe, buffer_text(&text));
    add_percent(out, totals, weight);
    buffer_printf(out, "%*s  ", width, buffer_text(&safe));
}

void add_amount_title(struct buffer *out, const char *title, int width)
{
    buffer_printf(out, "%7s %*s  ", title, width, "");
}

int amount_width(const struct totals *totals)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    describe_weight(&text, totals, totals->event->measures.weight);
    bool is_time = strcmp(totals->type.unit, UNIT_NANOSECONDS) == 0;
    return (int)max_u64(text.size, is_time ? strlen("10.0 ms") : 0);
}
