#include "analysis/line_costs.h"

#include "base/hash.h"
#include "base/map.h"

/* A stack together with all those that go on from it. */
struct subtree {
    uint64_t self, total;
    uint32_t size; /* in stacks; 0 if the event has none of them */
    uint32_t next_place;
};

struct builder {
    const struct profile *profile;
    function_id host;
    struct line_costs costs;
    struct hash_index line_index;
    /* Places in a walk of the stacks. A subtree is charged only if it is not in one that was. */
    uint32_t place, function_charged_until;
    VECTOR(uint32_t) lines_charged_until;
    struct map callee_weights;  /* by position of the line, and callee */
    struct map inlined_callees; /* with the same keys */
    struct map inlined;
};

static uint32_t intern_line(struct builder *builder, const struct location *location)
{
    const char *file = *location->file && location->line
                           ? location->file
                           : builder->profile->functions.items[location->function].file;
    uint64_t hash = hash_mix((uintptr_t)file, location->line);
    hash_index_for_each (probe, &builder->line_index, hash) {
        const struct line_cost *known = &builder->costs.lines.items[probe.row];
        if (known->file == file && known->line == location->line)
            return probe.row;
    }
    hash_index_add(&builder->line_index, hash, (uint32_t)builder->costs.lines.count);
    vector_push(&builder->costs.lines, (struct line_cost){.file = file, .line = location->line});
    vector_push(&builder->lines_charged_until, 0);
    return (uint32_t)builder->costs.lines.count - 1;
}

static void charge_once(const struct builder *builder, const struct subtree *subtree,
                        uint32_t *charged_until, uint64_t *total)
{
    if (builder->place < *charged_until)
        return;
    *charged_until = builder->place + subtree->size;
    *total += subtree->total;
}

static void note_inlined(struct builder *builder, function_id function)
{
    if (function != builder->costs.function && !map_insert(&builder->inlined, function)->number++)
        vector_push(&builder->costs.inlined, function);
}

/* Gives the position of the line that the frame's callees are called from, plus one, or else 0. */
static uint32_t charge_frame(struct builder *builder, const struct frame *frame,
                             const struct subtree *subtree, uint32_t calling_line)
{
    bool is_in_host = !builder->host;
    bool has_met = false;
    for (uint32_t depth = 0; depth < frame->location_count; depth++) {
        function_id function = frame->locations[depth].function;
        uint64_t call = key_of_pair(calling_line - 1, function);
        if (calling_line)
            map_insert(&builder->callee_weights, call)->number += subtree->total;
        if (calling_line && depth)
            map_insert(&builder->inlined_callees, call);
        if (has_met)
            note_inlined(builder, function);
        calling_line = 0;
        if (is_in_host && function == builder->costs.function) {
            uint32_t position = intern_line(builder, &frame->locations[depth]);
            charge_once(builder, subtree, &builder->lines_charged_until.items[position],
                        &builder->costs.lines.items[position].total);
            charge_once(builder, subtree, &builder->function_charged_until, &builder->costs.total);
            calling_line = position + 1;
            has_met = true;
        }
        is_in_host |= function == builder->host;
    }
    if (calling_line) {
        builder->costs.lines.items[calling_line - 1].self += subtree->self;
        builder->costs.self += subtree->self;
    }
    return calling_line;
}

/* Gives the event's stacks, each followed by all that go on from it. A caller has a lower id. */
static stack_id *measure_subtrees(const struct totals *totals, struct subtree *subtrees)
{
    const struct stack *stacks = totals->profile->stacks.items;
    vector_for_each (entry, &totals->event->entries) {
        subtrees[entry->stack].self += entry->measures.weight;
        subtrees[entry->stack].total += entry->measures.weight;
        subtrees[entry->stack].size = 1;
    }
    for (size_t id = totals->profile->stacks.count; id-- > 1;) {
        struct subtree *caller = &subtrees[stacks[id].caller];
        caller->total += subtrees[id].total;
        caller->size += subtrees[id].size + (subtrees[id].size && !caller->size);
    }
    stack_id *order = allocate(subtrees[0].size, sizeof *order);
    subtrees[0].next_place = 1;
    for (stack_id id = 1; id < totals->profile->stacks.count; id++) {
        if (!subtrees[id].size)
            continue;
        uint32_t *place = &subtrees[stacks[id].caller].next_place;
        order[*place] = id;
        subtrees[id].next_place = *place + 1;
        *place += subtrees[id].size;
    }
    return order;
}

static void charge_stacks(struct builder *builder, const struct totals *totals)
{
    const struct profile *profile = builder->profile;
    AUTO_FREE struct subtree *subtrees = allocate(profile->stacks.count, sizeof *subtrees);
    AUTO_FREE uint32_t *calling_lines = allocate(profile->stacks.count, sizeof *calling_lines);
    AUTO_FREE stack_id *order = measure_subtrees(totals, subtrees);
    for (builder->place = 1; builder->place < subtrees[0].size; builder->place++) {
        stack_id id = order[builder->place];
        const struct stack *stack = &profile->stacks.items[id];
        calling_lines[id] = charge_frame(builder, &profile->frames.items[stack->frame],
                                         &subtrees[id], calling_lines[stack->caller]);
    }
}

static void choose_callees(struct builder *builder)
{
    map_for_each (entry, &builder->callee_weights) {
        struct line_cost *cost = &builder->costs.lines.items[entry->key >> 32];
        cost->callee_count++;
        if (entry->value.number >= cost->callee_weight) {
            cost->callee_weight = entry->value.number;
            cost->callee = (function_id)entry->key;
            cost->callee_is_inlined = map_find(&builder->inlined_callees, entry->key);
        }
    }
}

static int compare_lines(const void *left, const void *right, void *own_file)
{
    const struct line_cost *a = left;
    const struct line_cost *b = right;
    if (a->file == b->file)
        return compare_u64(a->line, b->line);
    int order = (b->file == own_file) - (a->file == own_file);
    return order ? order : strcmp(a->file, b->file);
}

struct line_costs line_costs_of(const struct totals *totals, function_id function, function_id host)
{
    struct builder builder = {
        .profile = totals->profile, .host = host, .costs = {.function = function}};
    vector_reserve(&builder.costs.lines, 1);
    vector_reserve(&builder.lines_charged_until, 1);
    charge_stacks(&builder, totals);
    choose_callees(&builder);
    qsort_r(builder.costs.lines.items, builder.costs.lines.count, sizeof(struct line_cost),
            compare_lines, (void *)totals->profile->functions.items[function].file);
    hash_index_free(&builder.line_index);
    vector_free(&builder.lines_charged_until);
    map_free(&builder.callee_weights);
    map_free(&builder.inlined_callees);
    map_free(&builder.inlined);
    return builder.costs;
}

void line_costs_free(struct line_costs *costs)
{
    vector_free(&costs->lines);
    vector_free(&costs->inlined);
}

const struct line_cost *line_costs_hottest(const struct line_costs *costs)
{
    const struct line_cost *hottest = NULL;
    vector_for_each (cost, &costs->lines)
        if (!hottest || !hottest->line || (cost->line && cost->total > hottest->total))
            hottest = cost;
    return hottest;
}

void describe_callees(struct buffer *text, const struct profile *profile,
                      const struct line_cost *cost)
{
    if (!cost->callee || cost->callee_weight < cost->total / 10)
        return;
    buffer_add_string(text, profile->functions.items[cost->callee].name);
    if (cost->callee_is_inlined)
        buffer_add_string(text, " (inlined)");
    if (cost->callee_count > 1)
        buffer_printf(text, " and %u more", cost->callee_count - 1);
}
