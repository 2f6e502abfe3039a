#include "ui/report/group_report.h"

#include "analysis/labels/groups.h"
#include "base/text.h"
#include "ui/report/amounts.h"

enum {
    /* A longer value is not cut, but pushes the rest of its row aside. */
    COLUMN_WIDTH_MAX = 60
};

static size_t printed_width(const char *text)
{
    CLEANUP(buffer_free) struct buffer safe = {0};
    buffer_add_printable(&safe, text);
    return text_length(buffer_text(&safe));
}

static const char *shown_value(const struct group *group, size_t key)
{
    return *group->values[key] ? group->values[key] : NO_VALUE;
}

static void add_cell(struct buffer *out, const char *text, size_t width, bool is_last)
{
    buffer_add_printable(out, text);
    if (is_last)
        buffer_add_byte(out, '\n');
    else
        buffer_printf(out, "%*s", (int)(width - min_u64(width, printed_width(text))) + 2, "");
}

static void add_count(struct buffer *out, uint64_t count, int width)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_add_count(&text, count);
    buffer_printf(out, "%*s  ", width, buffer_text(&text));
}

void group_report_add_table(struct buffer *out, const struct totals *totals)
{
    const key_list *keys = &totals->filters->by;
    CLEANUP(groups_free) struct groups groups = groups_of(totals);
    AUTO_FREE size_t *widths = allocate(keys->count, sizeof *widths);
    for (size_t i = 0; i < keys->count; i++) {
        widths[i] = printed_width(keys->items[i].name);
        vector_for_each (group, &groups.all)
            widths[i] =
                max_u64(widths[i], min_u64(printed_width(shown_value(group, i)), COLUMN_WIDTH_MAX));
    }
    struct measures whole = totals->event->measures;
    CLEANUP(buffer_free) struct buffer largest = {0};
    buffer_add_count(&largest, whole.calls ?: whole.samples);
    int count_width =
        whole.calls || whole.samples ? (int)max_u64(largest.size, strlen("Samples")) : 0;
    int width = amount_width(totals);

    buffer_add_byte(out, '\n');
    add_amount_title(out, "Total", width);
    if (count_width)
        buffer_printf(out, "%*s  ", count_width, whole.calls ? "Calls" : "Samples");
    for (size_t i = 0; i < keys->count; i++)
        add_cell(out, keys->items[i].name, widths[i], i + 1 == keys->count);
    vector_for_each (group, &groups.all) {
        add_amount(out, totals, group->measures.weight, width);
        if (count_width)
            add_count(out, whole.calls ? group->measures.calls : group->measures.samples,
                      count_width);
        for (size_t i = 0; i < keys->count; i++)
            add_cell(out, shown_value(group, i), widths[i], i + 1 == keys->count);
    }
}

void group_report_add_json(struct json *json, const struct totals *totals)
{
    const key_list *keys = &totals->filters->by;
    CLEANUP(groups_free) struct groups groups = groups_of(totals);
    json_rows(json, "groups");
    vector_for_each (group, &groups.all) {
        json_object(json, NULL);
        json_object(json, "by");
        for (size_t i = 0; i < keys->count; i++)
            json_text(json, keys->items[i].name, *group->values[i] ? group->values[i] : NULL);
        json_end(json);
        json_number(json, "samples", group->measures.samples);
        json_number(json, "total", group->measures.weight);
        if (totals->event->measures.calls)
            json_number(json, "calls", group->measures.calls);
        json_end(json);
    }
    json_end(json);
}
