/* What the page's chart of memory is made from. */
#include "formats/html/page.h"

#include "analysis/heap/footprint.h"
#include "formats/html/table.h"

void page_add_memory_event(struct json *json, const struct totals *totals)
{
    uint32_t attributes = totals->type.attributes;
    if (!totals->tally->heap || !totals->tally->heap->has_deaths || !(attributes & TYPE_OF_MEMORY))
        return;
    enum pool pool = pool_of_type(&totals->type);
    json_object(json, "memory");
    json_text(json, "figure",
              attributes & TYPE_AT_PEAK  ? "peak"
              : attributes & TYPE_IN_USE ? "inuse"
                                         : "alloc");
    json_text(json, "pool", pool == POOL_HEAP ? "heap" : "mapped");
    json_number(json, "peakTime", totals->tally->heap->peak_times[pool]);
    json_end(json);
}

static void add_footprint(struct page_table *table, const struct footprint *moment)
{
    page_table_add_row(table, (uint64_t[]){moment->time, moment->live[POOL_HEAP],
                                           moment->live[POOL_MAPPED], resident_size(moment)});
}

void page_add_footprints(struct json *json, const struct writing *writing)
{
    const struct heap_summary *summary = writing->totals->tally->heap;
    CLEANUP(page_table_free)
    struct page_table table = {.names = {"time", "heap", "mapped", "resident"}};
    for (size_t i = 0; summary && i < summary->curve.spans.count; i++) {
        const struct footprint_span *span = &summary->curve.spans.items[i];
        add_footprint(&table, &span->highest);
        add_footprint(&table, &span->last);
    }
    page_table_write(&table, json, "footprints", writing->stream);
}
