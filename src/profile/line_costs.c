#include "profile/line_costs.h"

#include "base/hash.h"
#include "base/map.h"

struct builder {
    const struct profile *profile;
    function_id host;
    struct line_costs costs;
    struct hash_index line_index;
    VECTOR(const struct tally_entry *) last_entries; /* that each line was charged for */
    struct map callee_weights;                       /* by position of the line, and callee */
    struct map inlined_callees;                      /* with the same keys */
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
    vector_push(&builder->last_entries, NULL);
    return (uint32_t)builder->costs.lines.count - 1;
}

static bool is_wanted(const struct builder *builder, const struct frame *frame, uint32_t depth)
{
    if (frame->locations[depth].function != builder->costs.function)
        return false;
    for (uint32_t outer = 0; outer < depth; outer++)
        if (frame->locations[outer].function == builder->host)
            return true;
    return !builder->host;
}

static void charge(struct builder *builder, const struct tally_entry *entry,
                   const struct frame *frame, uint32_t depth, function_id callee)
{
    uint32_t position = intern_line(builder, &frame->locations[depth]);
    struct line_cost *cost = &builder->costs.lines.items[position];
    if (!callee) {
        cost->self += entry->weight;
        builder->costs.self += entry->weight;
    }
    if (builder->last_entries.items[position] != entry)
        cost->total += entry->weight;
    builder->last_entries.items[position] = entry;
    if (callee)
        map_insert(&builder->callee_weights, key_of_pair(position, callee))->number +=
            entry->weight;
    if (depth + 1 < frame->location_count)
        map_insert(&builder->inlined_callees, key_of_pair(position, callee));
    for (uint32_t inner = depth + 1; inner < frame->location_count; inner++) {
        function_id function = frame->locations[inner].function;
        if (function != builder->costs.function &&
            !map_insert(&builder->inlined, function)->number++)
            vector_push(&builder->costs.inlined, function);
    }
}

static void add_entry(struct builder *builder, const struct tally_entry *entry)
{
    const struct profile *profile = builder->profile;
    function_id callee = 0;
    bool met = false;
    for (stack_id id = entry->stack; id; id = profile->stacks.items[id].caller) {
        const struct frame *frame = &profile->frames.items[profile->stacks.items[id].frame];
        for (uint32_t depth = frame->location_count; depth-- > 0;) {
            if (is_wanted(builder, frame, depth)) {
                charge(builder, entry, frame, depth, callee);
                met = true;
            }
            callee = frame->locations[depth].function;
        }
    }
    builder->costs.total += met ? entry->weight : 0;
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
    vector_reserve(&builder.last_entries, 1);
    vector_for_each (entry, &totals->event->entries)
        add_entry(&builder, entry);
    choose_callees(&builder);
    qsort_r(builder.costs.lines.items, builder.costs.lines.count, sizeof(struct line_cost),
            compare_lines, (void *)totals->profile->functions.items[function].file);
    hash_index_free(&builder.line_index);
    vector_free(&builder.last_entries);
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
