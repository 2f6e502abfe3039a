#include "analysis/heap/replay.h"

#include <math.h>
#include <string.h>

/* A sample is heavy if what it adds to its own block is more than this part of the heap. */
#define HEAVY_PART 256
#define DOUBT_DEVIATIONS 2
/* Above the ids of births, for peaks that come as sums. */
#define FIRST_SUM_ID (UINT64_C(1) << 32)

static uint64_t weight_of(const struct block *block)
{
    return block->birth.birth.size * block->birth.birth.count;
}

/* A block that was sampled with a chance of 1 in n stands for n, with a variance of n (n - 1). */
static double variance_of(const struct block *block, uint64_t amount_of_one)
{
    double count = (double)block->birth.birth.count;
    return count * (count - 1) * (double)amount_of_one * (double)amount_of_one;
}

static enum pool pool_of(const struct heap_replay *replay, const struct block *block)
{
    return pool_of_type(&replay->profile->types.items[block->birth.birth.type]);
}

static bool emit(struct heap_replay *replay, const struct block *block, uint32_t figure,
                 const char *unit, struct error *error)
{
    type_id type = memory_type(replay->profile, pool_of(replay, block), figure, unit);
    if (type == TYPE_UNKNOWN ||
        (replay->only_event &&
         strcmp(replay->only_event, replay->profile->types.items[type].name) != 0))
        return true;
    const struct birth *birth = &block->birth.birth;
    uint64_t amount_of_one = strcmp(unit, UNIT_BYTES) == 0 ? birth->size : 1;
    if (type >= replay->summary.errors.count)
        vector_resize(&replay->summary.errors, (size_t)type + 1);
    replay->summary.errors.items[type].variance += variance_of(block, amount_of_one);
    struct event event = block->birth;
    uint64_t weight = amount_of_one * birth->count;
    replay->summary.errors.items[type].estimated += birth->count > 1 ? (double)weight : 0;
    if (figure == TYPE_ALLOCATED ||
        (figure == TYPE_IN_USE && replay->output == REPLAY_BIRTH_TIMES)) {
        event.kind = EVENT_SAMPLE;
        event.sample = (struct sample){.type = type, .stack = birth->stack, .weight = weight};
    } else {
        event.kind = EVENT_SUM;
        event.time = 0;
        event.sum = (struct sum){type, birth->stack, weight, block->samples, STATE_RUNNING};
    }
    return replay->next->accept(replay->next, &event, error);
}

static bool emit_both(struct heap_replay *replay, const struct block *block, uint32_t figure,
                      struct error *error)
{
    return emit(replay, block, figure, UNIT_BYTES, error) &&
           emit(replay, block, figure, UNIT_COUNT, error);
}

static bool is_in_range(const struct heap_replay *replay)
{
    return replay->now.time >= replay->from && replay->now.time < replay->to;
}

static double height_of(const struct pool_state *pool)
{
    return (double)pool->live - DOUBT_DEVIATIONS * sqrt(fmax(pool->doubt, 0));
}

static void make_peak(struct heap_replay *replay, enum pool which)
{
    struct pool_state *pool = &replay->pools[which];
    pool->peak_height = fmax(pool->peak_height, height_of(pool));
    pool->peak_size = pool->live;
    pool->peak_serial = replay->serial;
    pool->passed.count = 0;
    replay->summary.peak_times[which] = replay->now.time;
    replay->has_peak |= which == POOL_HEAP;
}

/* After each change. */
static void look_at_moment(struct heap_replay *replay)
{
    if (!is_in_range(replay))
        return;
    for (enum pool which = 0; which < POOL_COUNT; which++) {
        const struct pool_state *pool = &replay->pools[which];
        if (pool->live && (!pool->peak_size || height_of(pool) > pool->peak_height))
            make_peak(replay, which);
        replay->now.live[which] = pool->live;
    }
    double height = height_of(&replay->pools[POOL_HEAP]);
    replay->highest_heap = max_u64(replay->highest_heap, (uint64_t)fmin(fmax(height, 0), 0x1p63));
    footprint_curve_add(&replay->input.curve, replay->now, height);
}

/* A range starts with what is live by then. */
static void advance(struct heap_replay *replay, uint64_t elapsed)
{
    if (!replay->has_reached_range && elapsed >= replay->from) {
        replay->has_reached_range = true;
        replay->now.time = replay->from;
        look_at_moment(replay);
    }
    replay->now.time = max_u64(replay->now.time, elapsed);
}

static bool is_passed_on(const struct block *block)
{
    return block->is_kept && block->is_in_range;
}

/* However doubtful it is, what a process leaves behind must not be more than the peak. */
static void look_before_closing(struct heap_replay *replay)
{
    for (enum pool which = 0; which < POOL_COUNT && is_in_range(replay); which++)
        if (replay->pools[which].live > replay->pools[which].peak_size)
            make_peak(replay, which);
}

static bool bury(struct heap_replay *replay, uint64_t id, enum fate fate, uint64_t time,
                 struct error *error)
{
    AUTO_FREE struct block *block = map_pointer(&replay->blocks, id);
    if (!block)
        return true;
    map_remove(&replay->blocks, id);
    if (fate != FATE_FREED && !replay->is_closing)
        look_before_closing(replay);
    replay->is_closing = fate != FATE_FREED;
    struct pool_state *pool = &replay->pools[pool_of(replay, block)];
    if (block->is_kept && block->serial <= pool->peak_serial)
        vector_push(&pool->passed, *block);
    pool->live -= weight_of(block);
    pool->doubt = pool->live ? pool->doubt - block->doubt : 0;
    if (!replay->is_closing)
        look_at_moment(replay);
    if (!is_passed_on(block))
        return true;
    if (replay->output != REPLAY_BLOCKS)
        return fate != FATE_OUTLIVED || emit_both(replay, block, TYPE_IN_USE, error);
    struct event death = {EVENT_DEATH, .cpu = CPU_UNKNOWN, .time = time,
                          .death = {(uint32_t)id, fate}};
    return replay->next->accept(replay->next, &death, error);
}

static void add_live(struct heap_replay *replay, uint64_t id, struct block block)
{
    struct pool_state *pool = &replay->pools[pool_of(replay, &block)];
    uint64_t size = block.birth.birth.size;
    block.doubt =
        weight_of(&block) - size > pool->live / HEAVY_PART ? variance_of(&block, size) : 0;
    block.serial = ++replay->serial;
    pool->live += weight_of(&block);
    pool->doubt += block.doubt;
    map_insert(&replay->blocks, id)->pointer = copy_bytes(&block, sizeof block);
    replay->is_closing = false;
}

bool heap_replay_birth(struct heap_replay *replay, struct block block, uint64_t elapsed,
                       struct error *error)
{
    const struct birth *birth = &block.birth.birth;
    advance(replay, elapsed);
    replay->latest_time = block.birth.time;
    replay->summary.has_blocks = true;
    block.is_in_range = is_in_range(replay);
    replay->summary.managed += !birth->block && is_passed_on(&block) ? weight_of(&block) : 0;
    if (birth->block) {
        if (!bury(replay, birth->block, FATE_UNKNOWN, block.birth.time, error))
            return false;
        replay->summary.has_deaths = replay->input.has_deaths = true;
        add_live(replay, birth->block, block);
        look_at_moment(replay);
    }
    if (replay->output != REPLAY_BLOCKS)
        return !is_passed_on(&block) || birth->is_earlier ||
               emit_both(replay, &block, TYPE_ALLOCATED, error);
    if (is_passed_on(&block))
        return replay->next->accept(replay->next, &block.birth, error);
    profile_add_note(replay->profile, "Filters have left only a part of the heap in this "
                                      "recording, so its peak is that of this part.");
    return true;
}

static void change_resident(struct heap_replay *replay, const struct resident *reading)
{
    struct resident *known =
        map_find_or_add(&replay->residents, (uint32_t)reading->pid, sizeof *known);
    replay->now.anonymous += reading->anonymous - known->anonymous;
    replay->now.shared += reading->shared - known->shared;
    *known = *reading;
    if (!reading->anonymous && !reading->shared) {
        map_remove(&replay->residents, (uint32_t)reading->pid);
        free(known);
    }
    look_at_moment(replay);
    struct heap_summary *input = &replay->input;
    if (!is_in_range(replay) || resident_size(&replay->now) <= resident_size(&input->most_resident))
        return;
    input->most_resident = replay->now;
    input->highest_heap_before = replay->highest_heap;
    input->has_many_processes = replay->residents.count > 1;
}

bool heap_replay_accept(struct heap_replay *replay, const struct event *event, uint64_t elapsed,
                        struct error *error)
{
    advance(replay, elapsed);
    replay->latest_time = event->time;
    if (event->kind == EVENT_DEATH)
        return bury(replay, event->death.block, event->death.fate, event->time, error);
    change_resident(replay, &event->resident);
    return replay->output != REPLAY_BLOCKS || replay->next->accept(replay->next, event, error);
}

void heap_replay_add_peak(struct heap_replay *replay, const struct event *sum, bool is_kept)
{
    struct block block = {*sum, sum->sum.samples, .is_kept = is_kept};
    block.birth.birth = (struct birth){sum->sum.type, sum->sum.stack, sum->sum.weight, .count = 1};
    add_live(replay, FIRST_SUM_ID + replay->serial, block);
}

static void forget_input(struct heap_replay *replay)
{
    map_free_with_values(&replay->blocks);
    map_free_with_values(&replay->residents);
    heap_summary_free(&replay->input);
    replay->input = (struct heap_summary){0};
    replay->now = (struct footprint){0};
    replay->highest_heap = 0;
    replay->has_reached_range = replay->has_peak = replay->is_closing = false;
}

static int compare_ids(const void *a, const void *b)
{
    return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

bool heap_replay_end_input(struct heap_replay *replay, struct error *error)
{
    VECTOR(uint64_t) ids = {0};
    map_for_each (entry, &replay->blocks)
        vector_push(&ids, entry->key);
    vector_sort(&ids, compare_ids);
    bool is_done = true;
    vector_for_each (id, &ids)
        is_done = is_done && bury(replay, *id, FATE_OUTLIVED, replay->latest_time, error);
    struct heap_summary *summary = &replay->summary;
    summary->input_count += ids.count || replay->input.has_deaths;
    vector_free(&ids);
    if (replay->has_peak || !summary->curve.spans.count) {
        struct footprint_curve earlier = summary->curve;
        summary->curve = replay->input.curve;
        replay->input.curve = earlier;
        summary->most_resident = replay->input.most_resident;
        summary->highest_heap_before = replay->input.highest_heap_before;
        summary->has_many_processes = replay->input.has_many_processes;
    }
    forget_input(replay);
    return is_done;
}

bool heap_replay_finish(struct heap_replay *replay, struct error *error)
{
    for (enum pool which = 0; which < POOL_COUNT; which++) {
        vector_for_each (block, &replay->pools[which].passed)
            if ((replay->output != REPLAY_BLOCKS || !block->birth.birth.block) &&
                !emit(replay, block, TYPE_AT_PEAK, UNIT_BYTES, error))
                return false;
        replay->pools[which].passed.count = 0;
    }
    return true;
}

void heap_replay_free(struct heap_replay *replay)
{
    forget_input(replay);
    heap_summary_free(&replay->summary);
    for (enum pool which = 0; which < POOL_COUNT; which++)
        vector_free(&replay->pools[which].passed);
}
