#include "formats/html/samples.h"

#include "analysis/tally.h"
#include "base/hash.h"
#include "base/key_order.h"
#include "base/map.h"
#include "profile/wait.h"

enum {
    MOST_TICKS = 100000,
    FEWEST_TICKS = 100, /* that are kept, however many cells that takes */
    MOST_CELLS = 1 << 20,
};

enum stack_kind {
    STACK_UNSEEN,
    STACK_SAMPLED,
    STACK_UNSAMPLED,
};

void page_samples_init(struct page_samples *samples, const struct profile *profile)
{
    *samples = (struct page_samples){
        .profile = profile, .tick = 1, .cell_limit = 2 * MOST_CELLS, .sum_limit = MOST_CELLS / 4};
    vector_resize(&samples->groups, 1);
}

void page_samples_free(struct page_samples *samples)
{
    vector_free(&samples->groups);
    vector_free(&samples->cells);
    vector_free(&samples->sums);
    vector_free(&samples->stack_kinds);
    hash_index_free(&samples->group_index);
}

static uint32_t intern_group(struct page_samples *samples, struct sample_group group)
{
    uint64_t hash =
        seeded_mix(key_of_pair(group.labels, group.type), key_of_pair(group.thread, group.state));
    hash_index_for_each (probe, &samples->group_index, hash)
        if (memcmp(&samples->groups.items[probe.row], &group, sizeof group) == 0)
            return probe.row;
    hash_index_add(&samples->group_index, hash, (uint32_t)samples->groups.count);
    vector_push(&samples->groups, group);
    return (uint32_t)samples->groups.count - 1;
}

static enum stack_kind meet_stack(struct page_samples *samples, stack_id stack)
{
    if (stack / 4 >= samples->stack_kinds.count)
        vector_resize(&samples->stack_kinds, samples->profile->stacks.count / 4 + 1);
    uint8_t *kinds = &samples->stack_kinds.items[stack / 4];
    enum stack_kind kind = *kinds >> stack % 4 * 2 & 3;
    if (kind == STACK_UNSEEN) {
        kind = stack_unsampled_reason(samples->profile, stack) ? STACK_UNSAMPLED : STACK_SAMPLED;
        *kinds |= kind << stack % 4 * 2;
    }
    return kind;
}

static bool add_if_same(struct cell *sum, const struct cell *more)
{
    if (sum->row != more->row || sum->time != more->time)
        return false;
    sum->open += more->open;
    measures_add(&sum->amount, more->amount);
    return true;
}

static void merge_cells(cell_list *cells, uint64_t tick)
{
    vector_for_each (cell, cells)
        cell->time -= cell->time % tick;
    vector_sort_by(cells, time);
    /* Cells are large, so each is moved only once. */
    AUTO_FREE struct ordered_key *order =
        order_by_key(cells->items, cells->count, sizeof(struct cell), offsetof(struct cell, row));
    cell_list merged = {0};
    vector_reserve(&merged, cells->count);
    for (size_t i = 0; i < cells->count; i++) {
        __builtin_prefetch(&cells->items[order[min_u64(i + 16, cells->count - 1)].position]);
        const struct cell *cell = &cells->items[order[i].position];
        if (!merged.count || !add_if_same(vector_last(&merged), cell))
            vector_push(&merged, *cell);
    }
    vector_free(cells);
    *cells = merged;
}

static void thin_out(struct page_samples *samples)
{
    merge_cells(&samples->cells, samples->tick);
    while (samples->cells.count > MOST_CELLS && samples->end / samples->tick / 10 >= FEWEST_TICKS) {
        samples->tick *= 10;
        merge_cells(&samples->cells, samples->tick);
    }
    samples->cell_limit = 2 * (size_t)max_u64(samples->cells.count, MOST_CELLS);
}

/* The guess is not seeded, since the number of cells decides when the tick grows. */
static void add_to_list(struct page_samples *samples, cell_list *cells, const struct cell *added)
{
    uint64_t hash = hash_mix(0, added->row);
    struct recent_cell *latest = &samples->recent[hash % RECENT_CELLS];
    if (latest->check == hash >> 32 && latest->position < cells->count &&
        add_if_same(&cells->items[latest->position], added))
        return;
    *latest = (struct recent_cell){(uint32_t)cells->count, (uint32_t)(hash >> 32)};
    vector_push(cells, *added);
}

static void add_cell(struct page_samples *samples, struct cell added)
{
    added.time -= added.time % samples->tick;
    add_to_list(samples, &samples->cells, &added);
    if (samples->cells.count >= samples->cell_limit)
        thin_out(samples);
}

static void add_sum(struct page_samples *samples, uint64_t row, struct measures amount)
{
    add_to_list(samples, &samples->sums, &(struct cell){.row = row, .amount = amount});
    if (samples->sums.count < samples->sum_limit)
        return;
    merge_cells(&samples->sums, 1);
    samples->sum_limit = (size_t)max_u64(samples->sum_limit, 2 * samples->sums.count);
}

static void add_to_cell(struct page_samples *samples, uint64_t row, uint64_t time,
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
    while (samples->end / (MOST_TICKS + 1) >= samples->tick)
        samples->tick *= 10;
    return elapsed;
}

/* What came before the start goes into the first tick, as do the calls. */
static void add_stretch(struct page_samples *samples, uint64_t row, uint64_t end_time,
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
    bool is_sampled = meet_stack(samples, stack_of_event(event)) == STACK_SAMPLED;
    struct tally_entry entry = entry_of_judged_event(event, is_sampled, &type);
    struct sample_group group = {type, entry.thread, entry.state, entry.labels};
    if (!samples->latest_group ||
        memcmp(&samples->groups.items[samples->latest_group], &group, sizeof group) != 0)
        samples->latest_group = intern_group(samples, group);
    uint64_t row = key_of_pair(samples->latest_group, entry.stack);
    /* Such a sum is the time between two entries or exits of a timeline. */
    bool is_timed_sum = event->kind == EVENT_CALL_SUM && event->time;
    if (is_timed_sum ? entry.measures.weight > 0 : is_stretch_of_time(samples->profile, event))
        add_stretch(samples, row, event->time, entry.measures);
    else if (is_timed_sum || event->kind == EVENT_SAMPLE)
        add_to_cell(samples, row, elapsed_at(samples, event->time), entry.measures);
    else
        add_sum(samples, row, entry.measures);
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

void page_samples_finish(struct page_samples *samples, const struct filters *filters)
{
    uint64_t end = profile_number(samples->profile, PROPERTY_END, 0);
    uint64_t limit = filters->time ? filters->time_to : UINT64_MAX;
    if (samples->has_start && end > samples->start)
        elapsed_at(samples, samples->start + min_u64(end - samples->start, limit) - 1);
    samples->begin = min_u64(filters->time_from, samples->end);
    vector_for_each (cell, &samples->cells)
        samples->begin = min_u64(samples->begin, cell->time);
    merge_cells(&samples->sums, 1);
    thin_out(samples);
    settle_stretches(samples);
}
