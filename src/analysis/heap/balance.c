#include "analysis/heap/balance.h"

#include "base/text.h"

#include <math.h>

#define MARGIN_DEVIATIONS 2
/* A part of the resident size is worth a remark from this size and this share on. */
#define NOTEWORTHY_SIZE (16 << 20)
#define NOTEWORTHY_PART 5

struct balance balance_of(const struct totals *totals)
{
    const struct heap_summary *summary = totals->tally->heap;
    if (!summary)
        return (struct balance){0};
    const struct footprint *moment = &summary->most_resident;
    uint64_t live = moment->live[POOL_HEAP];
    struct balance balance = {moment->time, resident_size(moment), .shared = moment->shared};
    balance.heap = min_u64(live, moment->anonymous);
    balance.mapped = min_u64(moment->live[POOL_MAPPED], moment->anonymous - balance.heap);
    balance.unexplained = moment->anonymous - balance.heap - balance.mapped;
    balance.untouched = live - balance.heap;
    balance.freed = max_u64(summary->highest_heap_before, live) - live;
    return balance;
}

static struct sampling_error error_of(const struct totals *totals, type_id type)
{
    const struct heap_summary *summary = totals->tally->heap;
    return summary && type < summary->errors.count ? summary->errors.items[type]
                                                   : (struct sampling_error){0};
}

/* Few samples understate their own variance, so one more is allowed for. */
uint64_t margin_of(const struct totals *totals, type_id type)
{
    struct sampling_error error = error_of(totals, type);
    if (error.estimated <= 0)
        return 0;
    double margin = MARGIN_DEVIATIONS * sqrt(error.variance) + error.variance / error.estimated;
    return (uint64_t)fmin(margin, 0x1p63);
}

double memory_sample_weight(const struct totals *totals)
{
    struct sampling_error error =
        error_of(totals, memory_type(totals->profile, pool_of_type(&totals->type),
                                     totals->type.attributes & TYPE_OF_MEMORY, totals->type.unit));
    return error.estimated > 0 ? error.variance / error.estimated : 0;
}

static uint64_t total_of(const struct totals *totals, enum pool pool, uint32_t figure)
{
    type_id type = memory_type(totals->profile, pool, figure, UNIT_BYTES);
    return tally_of_type(totals->tally, type)->measures.weight;
}

static void describe_figure(struct buffer *text, const struct totals *totals, enum pool pool,
                            uint32_t figure, const char *what)
{
    uint64_t total = total_of(totals, pool, figure);
    uint64_t margin = margin_of(totals, memory_type(totals->profile, pool, figure, UNIT_BYTES));
    buffer_add_string(text, size_text(total).text);
    if (margin)
        buffer_printf(text, " (+-%.0f%%)", ceil(percent_of(margin, total)));
    buffer_printf(text, " %s", what);
}

static void describe_pool(struct buffer *text, const struct totals *totals, enum pool pool)
{
    const struct heap_summary *summary = totals->tally->heap;
    if (!summary || !summary->has_blocks ||
        !(total_of(totals, pool, TYPE_ALLOCATED) || total_of(totals, pool, TYPE_AT_PEAK)))
        return;
    bool is_mixed = pool == POOL_HEAP && summary->has_deaths && summary->managed;
    if (summary->has_deaths) {
        describe_figure(text, totals, pool, TYPE_AT_PEAK,
                        is_mixed ? "native at the peak" : "at the peak");
        buffer_printf(text, ", after %s; ", duration_text(summary->peak_times[pool]).text);
        describe_figure(text, totals, pool, TYPE_IN_USE,
                        totals->filters->time ? "never freed; " : "in use at the end; ");
    }
    describe_figure(text, totals, pool, TYPE_ALLOCATED, pool == POOL_HEAP ? "allocated" : "mapped");
    if (is_mixed && summary->managed < total_of(totals, pool, TYPE_ALLOCATED))
        buffer_printf(text, ", of which %s is managed", size_text(summary->managed).text);
}

void describe_heap(struct buffer *text, const struct totals *totals)
{
    describe_pool(text, totals, POOL_HEAP);
}

void describe_mappings(struct buffer *text, const struct totals *totals)
{
    describe_pool(text, totals, POOL_MAPPED);
}

void describe_resident(struct buffer *text, const struct totals *totals)
{
    struct balance balance = balance_of(totals);
    if (!balance.resident)
        return;
    buffer_printf(text, "%s at most, after %s: heap %s", size_text(balance.resident).text,
                  duration_text(balance.time).text, size_text(balance.heap).text);
    if (balance.mapped)
        buffer_printf(text, ", own mappings up to %s", size_text(balance.mapped).text);
    buffer_printf(text, ", files and shared %s, unexplained %s", size_text(balance.shared).text,
                  size_text(balance.unexplained).text);
}

void describe_memory_events(struct buffer *text, const struct totals *totals)
{
    const struct heap_summary *summary = totals->tally->heap;
    for (type_id id = 0; summary && summary->has_blocks && id < totals->profile->types.count;
         id++) {
        const struct event_type *type = &totals->profile->types.items[id];
        if (type->attributes & TYPE_OF_MEMORY && type->name != totals->type.name &&
            tally_of_type(totals->tally, id)->entries.count)
            buffer_printf(text, "%s%s", text->size ? ", " : "--event ", type->name);
    }
}

static bool is_noteworthy(const struct balance *balance, uint64_t size)
{
    return size >= NOTEWORTHY_SIZE && size >= balance->resident / NOTEWORTHY_PART;
}

static void explain_balance(struct buffer *text, const struct totals *totals)
{
    struct balance balance = balance_of(totals);
    if (is_noteworthy(&balance, balance.untouched))
        buffer_printf(text,
                      "The heap was larger than what was resident, by %s. Pages take no RAM until "
                      "they are written.",
                      size_text(balance.untouched).text);
    if (!is_noteworthy(&balance, balance.unexplained))
        return;
    buffer_printf(text, "No live block explains %s of the resident size.",
                  size_text(balance.unexplained).text);
    if (balance.freed >= balance.unexplained / 4)
        buffer_printf(text,
                      " The heap had shrunk by %s, and allocators keep much of what is freed.",
                      size_text(balance.freed).text);
    if (totals->tally->heap->has_many_processes)
        buffer_add_string(text, " Pages that a child shares with its parent count in both.");
    buffer_add_string(text, " Other causes are the allocator's headers and gaps, stacks, static "
                            "data, a runtime's own heap, and what was allocated before a region.");
}

void add_memory_remarks(remark_list *remarks, const struct totals *totals, bool with_usual)
{
    const struct heap_summary *summary = totals->tally->heap;
    if (!summary || !(totals->type.attributes & TYPE_OF_MEMORY))
        return;
    if (summary->input_count > 1 && totals->type.attributes & TYPE_AT_PEAK)
        vector_push(remarks,
                    format_string("Peaks do not add up. This is the highest of %zu inputs.",
                                  summary->input_count));
    CLEANUP(buffer_free) struct buffer text = {0};
    explain_balance(&text, totals);
    if (with_usual && text.size)
        vector_push(remarks, copy_string(buffer_text(&text)));
}
