#include "formats/html/samples.h"

#include "analysis/tally.h"
#include "base/hash.h"
#include "base/map.h"
#include "profile/wait.h"

enum {
    MOST_TICKS = 100000,
    FEWEST_TICKS = 100, /* that are kept, however many cells that takes */
    MOST_CELLS = 1 << 20,
};

void page_samples_init(struct page_samples *samples, const struct profile *profile)
{
    *samples = (struct page_samples){.profile = profile, .tick = 1, .cell_limit = 2 * MOST_CELLS};
    vector_resize(&samples->rows, LOSS_ROW + 1);
}

void page_samples_free(struct page_samples *samples)
{
    vector_free(&samples->rows);
    vector_free(&samples->cells);
    hash_index_free(&samples->row_index);
}

static uint32_t row_of(struct page_samples *samples, type_id type, const struct tally_entry *entry)
{
    uint64_t hash =
        hash_mix(key_of_pair(entry->labels, type), key_of_pair(entry->thread, entry->stack));
    hash_index_for_each (probe, &samples->row_index, hash) {
        const struct sample_row *known = &samples->rows.items[probe.row];
        if (known->type == type && known->thread == entry->thread && known->stack == entry->stack &&
            known->state == entry->state && known->labels == entry->labels)
            return probe.row;
    }
    struct sample_row added = {type, entry->thread, entry->stack, entry->state,
                               .labels = entry->labels};
    hash_index_add(&samples->row_index, hash, (uint32_t)samples->rows.count);
    vector_push(&samples->rows, added);
    return (uint32_t)samples->rows.count - 1;
}

static int compare_cells(const void *left, const void *right)
{
    const struct cell *a = left;
    const struct cell *b = right;
    return a->row != b->row ? compare_u64(a->row, b->row) : compare_u64(a->time, b->time);
}

static void cell_add(struct cell *sum, const struct cell *more)
{
    sum->open += more->open;
    measures_add(&sum->amount, more->amount);
}

static void merge_cells(struct page_samples *samples)
{
    vector_for_each (cell, &samples->cells)
        cell->time -= cell->time % samples->tick;
    vector_sort(&samples->cells, compare_cells);
    struct cell *cells = samples->cells.items;
    size_t count = 0;
    vector_for_each (cell, &samples->cells) {
        if (count && compare_cells(&cells[count - 1], cell) == 0)
            cell_add(&cells[count - 1], cell);
        else
            cells[count++] = *cell;
    }
    samples->cells.count = count;
}

static void thin_out(struct page_samples *samples)
{
    merge_cells(samples);
    while (samples->cells.count > MOST_CELLS && samples->end / samples->tick / 10 >= FEWEST_TICKS) {
        samples->tick *= 10;
        merge_cells(samples);
    }
    samples->cell_limit = 2 * (size_t)max_u64(samples->cells.count, MOST_CELLS);
}

static void add_cell(struct page_samples *samples, struct cell added)
{
    added.time -= added.time % samples->tick;
    size_t *latest = &samples->rows.items[added.row].latest_cell;
    if (*latest < samples->cells.count &&
        compare_cells(&samples->cells.items[*latest], &added) == 0) {
        cell_add(&samples->cells.items[*latest], &added);
        return;
    }
    *latest = samples->cells.count;
    vector_push(&samples->cells, added);
    if (samples->cells.count >= samples->cell_limit)
        thin_out(samples);
}

static void add_to_cell(struct page_samples *samples, uint32_t row, uint64_t time,
                        struct measures amount)
{
    add_cell(samples, (struct cell){time, row, .amount = amount});
}

/* As for --time, each of several inputs has its own start, and the first event stands in for it. */
static uint64_t elapsed_at(struct page_samples *samples, uint64_t time)
{
    if (samples->property_count != samples->profile->properties.count || !samples->has_start) {
        samples->start = profile_number(samples->profile, PROPERTY_START,
                                        samples->has_start ? samples->start : time);
        samples->has_start = true;
        samples->property_count = samples->profile->properties.count;
    }
    uint64_t elapsed = min_u64(time - min_u64(time, samples->start), INT64_MAX);
    samples->end = max_u64(samples->end, elapsed + 1);
    while (samples->end / samples->tick > MOST_TICKS)
        samples->tick *= 10;
    return elapsed;
}

/* What came before the start goes into the first tick, as do the calls. */
static void add_stretch(struct page_samples *samples, uint32_t row, uint64_t end_time,
                        struct measures amount)
{
    uint64_t to = elapsed_at(samples, end_time - 1) + 1;
    uint64_t from = to - min_u64(to, amount.weight);
    if (from / samples->tick == (to - 1) / samples->tick) {
        add_to_cell(samples, row, from, amount);
        return;
    }
    add_cell(samples, (struct cell){from, row, 1, {amount.weight - to, 0, amount.calls}});
    add_cell(samples, (struct cell){to - 1, row, -1U, {to, amount.samples, 0}});
}

void page_samples_add(struct page_samples *samples, const struct event *event)
{
    if (event->kind == EVENT_LOSS && event->time)
        add_to_cell(samples, LOSS_ROW, elapsed_at(samples, event->time),
                    (struct measures){.samples = event->loss.count});
    if (!event_has_measures(event))
        return;
    type_id type;
    struct tally_entry entry = entry_of_event(samples->profile, event, &type);
    uint32_t row = row_of(samples, type, &entry);
    samples->rows.items[row].weight += entry.measures.weight;
    /* Such a sum is the time between two entries or exits of a timeline. */
    bool is_timed_sum = event->kind == EVENT_CALL_SUM && event->time;
    if (is_timed_sum ? entry.measures.weight > 0 : is_stretch_of_time(samples->profile, event))
        add_stretch(samples, row, event->time, entry.measures);
    else if (is_timed_sum || event->kind == EVENT_SAMPLE)
        add_to_cell(samples, row, elapsed_at(samples, event->time), entry.measures);
    else
        measures_add(&samples->rows.items[row].untimed, entry.measures);
}

/* Every stretch ends in its own row, so none is open at the start of the next. */
static void settle_stretches(struct page_samples *samples)
{
    uint32_t open = 0;
    vector_for_each (cell, &samples->cells) {
        cell->amount.weight -= open * cell->time;
        cell->open = open += cell->open;
        cell->amount.weight += open * (cell->time + samples->tick);
    }
}

void page_samples_finish(struct page_samples *samples, const struct filters *filters,
                         const uint32_t *new_rows)
{
    uint64_t end = profile_number(samples->profile, PROPERTY_END, 0);
    uint64_t limit = filters->time ? filters->time_to : UINT64_MAX;
    if (samples->has_start && end > samples->start)
        elapsed_at(samples, samples->start + min_u64(end - samples->start, limit) - 1);
    samples->begin = min_u64(filters->time_from, samples->end);
    vector_for_each (cell, &samples->cells) {
        cell->row = new_rows[cell->row];
        samples->begin = min_u64(samples->begin, cell->time);
    }
    thin_out(samples);
    settle_stretches(samples);
}
