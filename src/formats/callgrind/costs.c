#include "formats/callgrind/costs.h"

#include "analysis/call_tree.h"
#include "analysis/costs/fold.h"
#include "base/map.h"
#include "base/system.h"
#include "base/text.h"
#include "formats/callgrind/callgrind.h"
#include "process/source/finder.h"
#include "profile/level.h"

#include <inttypes.h>

/* A line of one of the table's functions. */
struct place {
    uint32_t function, line;
    const char *file;
};

struct builder {
    const struct profile *profile;
    const struct source_finder *sources;
    struct cost_table table;
    struct map texts;            /* by the profile's pointer */
    struct map functions, roots; /* positions plus one, by id and by name */
    struct map namesakes;        /* how many wanted each file and name */
    struct hash_index line_index;
    VECTOR(struct folded_cost) by_function,
        by_call; /* of one column, by the positions of those and of lines */
};

static const char *printable(struct builder *builder, const char *text)
{
    CLEANUP(buffer_free) struct buffer escaped = {0};
    buffer_add_printable(&escaped, text + strspn(text, " "));
    return string_pool_intern(&builder->table.texts,
                              escaped.size ? buffer_text(&escaped) : CALLGRIND_UNKNOWN);
}

/* For a text that the profile has interned. */
static const char *printable_path(struct builder *builder, const char *path)
{
    union map_value *known = map_insert(&builder->texts, (uintptr_t)path);
    if (!known->pointer)
        known->pointer = (void *)printable(builder, path);
    return known->pointer;
}

/* Viewers open the file by this name, and would put its new lines beside the old costs. */
static const char *printable_file(struct builder *builder, const char *path)
{
    bool is_new = !map_find(&builder->texts, (uintptr_t)path);
    if (is_new && source_finder_has_changed(builder->sources, path)) {
        AUTO_FREE char *marked = format_string("%s (since edited)", path);
        map_insert(&builder->texts, (uintptr_t)path)->pointer = (void *)printable(builder, marked);
    }
    return printable_path(builder, path);
}

/* How many functions have asked for this file and name before. */
static uint64_t count_namesakes(struct builder *builder, const char *file, const char *name)
{
    AUTO_FREE char *both = format_string("%s:%s", file, name);
    const char *key = string_pool_intern(&builder->table.texts, both);
    return map_insert(&builder->namesakes, (uintptr_t)key)->number++;
}

static uint32_t add_function(struct builder *builder, struct cost_function function)
{
    for (uint64_t earlier; (earlier = count_namesakes(builder, function.file, function.name));) {
        const char *object = base_name(function.object);
        AUTO_FREE char *name = earlier == 1 && strcmp(object, CALLGRIND_UNKNOWN) != 0
                                   ? format_string("%s (in %s)", function.name, object)
                                   : format_string("%s (%" PRIu64 ")", function.name, earlier + 1);
        function.name = string_pool_intern(&builder->table.texts, name);
    }
    vector_push(&builder->table.functions, function);
    return (uint32_t)builder->table.functions.count - 1;
}

/* Every stack starts at a function that nothing calls, or a recursive root would lose its total. */
static void add_root(struct builder *builder, const struct process *process)
{
    union map_value *known = map_insert(&builder->roots, (uintptr_t)process->name);
    if (known->number)
        return;
    const char *unknown = printable(builder, "");
    AUTO_FREE char *name = process->pid >= 0
                               ? format_string("[process %s]", process->name)
                               : copy_string(*process->name ? process->name : CALLGRIND_ROOT);
    struct cost_function root = {
        .object = unknown, .file = unknown, .name = printable(builder, name)};
    known->number = add_function(builder, root) + 1;
}

/* A node whose caption is no process's name stands for those without one. */
static struct place root_of(struct builder *builder, const struct caption *caption)
{
    const union map_value *known = map_find(&builder->roots, (uintptr_t)caption->name);
    if (!known)
        known = map_find(&builder->roots, (uintptr_t)builder->profile->processes.items[0].name);
    return (struct place){.function = known ? (uint32_t)known->number - 1 : NO_CALLEE,
                          .file = printable(builder, "")};
}

static struct place place_of(struct builder *builder, const struct caption *caption)
{
    const struct profile *profile = builder->profile;
    const struct function *function = &profile->functions.items[caption->function];
    union map_value *known = map_insert(&builder->functions, caption->function);
    if (!known->number) {
        struct cost_function added = {
            .object = code_is_interpreted(function->kind)
                          ? printable(builder, CALLGRIND_PYTHON)
                          : printable_path(builder, function_origin(profile, function)),
            .file = printable_file(builder, *function->file ? function->file : caption->file),
            .name = printable(builder, function->name),
            .line = function->line,
        };
        known->number = add_function(builder, added) + 1;
    }
    struct place place = {.function = (uint32_t)known->number - 1, .line = caption->line};
    place.file = caption->line && *caption->file
                     ? printable_file(builder, caption->file)
                     : builder->table.functions.items[place.function].file;
    return place;
}

static struct cost_line *line_at(struct builder *builder, struct place place, uint32_t callee)
{
    struct cost_table *table = &builder->table;
    uint64_t hash =
        seeded_mix(key_of_pair(place.function, callee), (uintptr_t)place.file << 16 ^ place.line);
    hash_index_for_each (probe, &builder->line_index, hash) {
        struct cost_line *known = &table->lines.items[probe.row];
        if (known->function == place.function && known->callee == callee &&
            known->line == place.line && known->file == place.file)
            return known;
    }
    hash_index_add(&builder->line_index, hash, (uint32_t)table->lines.count);
    vector_push(&table->lines, (struct cost_line){.function = place.function,
                                                  .callee = callee,
                                                  .file = place.file,
                                                  .line = place.line});
    return vector_last(&table->lines);
}

/* The columns come in order. */
static void add_cost(struct cost_line *line, size_t column, uint64_t weight)
{
    if (line->costs.count && vector_last(&line->costs)->column == column) {
        vector_last(&line->costs)->weight += weight;
    } else if (weight) {
        /* Most lines have one, and a vector would start with room for many. */
        if (!line->costs.capacity)
            line->costs = (cost_list){allocate(1, sizeof(struct column_cost)), 0, 1};
        vector_push(&line->costs, (struct column_cost){column, weight});
    }
}

static void add_call(struct builder *builder, size_t column, struct place caller, uint32_t callee,
                     uint32_t id, const struct call_node *node)
{
    struct cost_table *table = &builder->table;
    struct cost_line *call = line_at(builder, caller, callee);
    const struct cost cost = {.total = node->total};
    vector_resize(&builder->by_function, table->functions.count);
    vector_resize(&builder->by_call, table->lines.count);
    if (fold_node(&builder->by_function.items[callee], id, node->end, &cost))
        add_cost(call, column, node->total);
    if (table->has_call_counts)
        call->calls += node->calls;
    else if (fold_node(&builder->by_call.items[call - table->lines.items], id, node->end, &cost))
        call->calls += column || !node->samples ? !call->calls : node->samples;
}

static void add_column(struct builder *builder, const struct totals *chosen, size_t column)
{
    struct cost_table *table = &builder->table;
    struct totals totals = *chosen;
    const struct filters by_line = {.lines = true};
    totals.filters = &by_line;
    totals.event = table->columns.items[column].tally;
    vector_for_each (entry, &totals.event->entries)
        add_root(builder, process_of_thread(builder->profile, entry->thread));
    CLEANUP(call_tree_free) struct call_tree tree = call_tree_build(&totals);
    /* Each caption's place is looked up once, where the caption is first met. */
    AUTO_FREE struct place *places = allocate(tree.captions.count, sizeof *places);
    for (uint32_t id = 0; id < tree.nodes.count; id++) {
        const struct call_node *node = &tree.nodes.items[id];
        const struct caption *caption = &tree.captions.items[node->caption];
        struct place *place = &places[node->caption];
        if (!place->file)
            *place = caption->function ? place_of(builder, caption) : root_of(builder, caption);
        if (caption->function)
            add_call(builder, column, places[tree.nodes.items[node->parent].caption],
                     place->function, id, node);
        if (node->self || node->calls)
            add_cost(line_at(builder, *place, NO_CALLEE), column, node->self);
    }
    vector_free(&builder->by_function);
    vector_free(&builder->by_call);
}

/*
 * Samples can show a call at a line where none was counted. The format would count that as one
 * more, so its cost goes to a line that has counts for the same two functions.
 */
static void move_uncounted_calls(struct cost_table *table)
{
    CLEANUP(map_free) struct map counted = {0};
    vector_for_each (line, &table->lines)
        if (line->calls)
            map_insert(&counted, key_of_pair((uint32_t)line->function, line->callee))->pointer =
                line;
    vector_for_each (line, &table->lines) {
        struct cost_line *other =
            line->calls
                ? NULL
                : map_pointer(&counted, key_of_pair((uint32_t)line->function, line->callee));
        if (!other)
            continue;
        vector_for_each (cost, &line->costs)
            vector_push(&other->costs, *cost);
        line->costs.count = 0;
    }
    map_for_each (entry, &counted) {
        struct cost_line *line = entry->value.pointer;
        AUTO_FREE cost_list mixed = line->costs;
        line->costs = (cost_list){0};
        vector_sort_by(&mixed, column);
        vector_for_each (cost, &mixed)
            add_cost(line, cost->column, cost->weight);
    }
}

static void choose_columns(struct cost_table *table, const struct totals *totals)
{
    vector_push(&table->columns, (struct cost_column){&totals->type, totals->event});
    for (type_id type = 0; !totals->filters->event && type < totals->profile->types.count; type++) {
        const struct event_tally *tally = tally_of_type(totals->tally, type);
        if (tally != totals->event && tally->entries.count)
            vector_push(&table->columns,
                        (struct cost_column){&totals->profile->types.items[type], tally});
    }
    vector_for_each (column, &table->columns)
        table->has_call_counts |= column->tally->measures.calls > 0;
}

static int compare_lines(const void *left, const void *right)
{
    const struct cost_line *a = left;
    const struct cost_line *b = right;
    int order = a->file == b->file ? 0 : strcmp(a->file, b->file);
    order = order ? order : compare_u64(a->line, b->line);
    return order ? order : compare_u64(b->callee, a->callee);
}

struct cost_table cost_table_build(const struct totals *totals)
{
    CLEANUP(source_finder_free)
    struct source_finder sources = source_finder_new(totals, SOURCE_FOR_USER);
    struct builder builder = {.profile = totals->profile, .sources = &sources};
    choose_columns(&builder.table, totals);
    for (size_t column = 0; column < builder.table.columns.count; column++)
        add_column(&builder, totals, column);
    if (builder.table.has_call_counts)
        move_uncounted_calls(&builder.table);
    vector_sort_by_then(&builder.table.lines, function, compare_lines);
    map_free(&builder.texts);
    map_free(&builder.functions);
    map_free(&builder.roots);
    map_free(&builder.namesakes);
    hash_index_free(&builder.line_index);
    return builder.table;
}

void cost_table_free(struct cost_table *table)
{
    string_pool_free(&table->texts);
    vector_free(&table->columns);
    vector_free(&table->functions);
    vector_for_each (line, &table->lines)
        vector_free(&line->costs);
    vector_free(&table->lines);
}
