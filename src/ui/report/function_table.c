#include "ui/report/function_table.h"

#include "analysis/costs/call_graph.h"
#include "base/system.h"
#include "base/text.h"
#include "ui/fields.h"
#include "ui/names.h"
#include "ui/report/amounts.h"

enum {
    PER_CALL_WIDTH = 10,
    TOP_FUNCTIONS = 5,
    TOP_COUNTED_FUNCTIONS = 10,
    TOP_NAME_WIDTH = 100,
};

/* The functions of a report, and how wide their columns are. */
struct table {
    const struct totals *totals;
    struct call_graph graph;
    bool is_graph;
    int amount_width;
    int calls_width; /* 0 if calls were not counted */
    size_t module_width;
    size_t name_width;
};

static const char *module_of(const struct totals *totals, const struct function_cost *cost)
{
    return module_name_of(totals->profile,
                          &totals->profile->functions.items[cost->caption.function]);
}

/* Only the first `row_limit` functions are kept. */
static struct table table_build(const struct totals *totals, size_t row_limit)
{
    struct table table = {
        .totals = totals,
        .graph = call_graph_build(totals),
        .amount_width = amount_width(totals),
        .module_width = strlen("Module"),
        .name_width = SIZE_MAX,
    };
    table.graph.functions.count = min_u64(table.graph.functions.count, row_limit);
    vector_for_each (cost, &table.graph.functions)
        table.module_width = max_u64(table.module_width, text_length(module_of(totals, cost)));
    table.module_width = min_u64(table.module_width, MAX_MODULE_WIDTH);
    if (totals->event->measures.calls) {
        CLEANUP(buffer_free) struct buffer most = {0};
        buffer_add_count(&most, totals->event->measures.calls);
        table.calls_width = (int)max_u64(most.size, strlen("Calls"));
    }
    return table;
}

static void table_free(struct table *table)
{
    call_graph_free(&table->graph);
}

/* The module, and the name after `marker`, which is empty in a function's own row. */
static void add_identity(struct buffer *out, const struct table *table,
                         const struct function_cost *cost, const char *marker)
{
    const struct profile *profile = table->totals->profile;
    size_t taken = add_shortened(out, module_of(table->totals, cost), table->module_width);
    buffer_printf(out, "%*s  %s", (int)(table->module_width - taken), "", marker);
    CLEANUP(buffer_free) struct buffer name = {0};
    buffer_add_string(&name, cost->caption.name);
    if (cost->caption.line && *cost->caption.file)
        buffer_printf(&name, " (%s:%u)", base_name(cost->caption.file), cost->caption.line);
    if (cost->host)
        buffer_printf(&name, " [inlined in %s", profile->functions.items[cost->host].name);
    if (cost->host_count > 1)
        buffer_printf(&name, " and %u more", cost->host_count - 1);
    if (cost->host)
        buffer_add_byte(&name, ']');
    add_shortened(out, buffer_text(&name), table->name_width);
    if (cost->recursive_calls && !*marker) {
        buffer_add_string(out, " [");
        buffer_add_count(out, cost->recursive_calls);
        buffer_add_string(out, " recursive]");
    }
    buffer_add_byte(out, '\n');
}

/* "calls", or "calls/all" if they are a part of all. None at all is "-": it may have no hook. */
static void add_calls(struct buffer *out, const struct table *table, uint64_t calls, uint64_t all)
{
    if (!table->calls_width)
        return;
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_add_count(&text, calls);
    if (all) {
        buffer_add_byte(&text, '/');
        buffer_add_count(&text, all);
    }
    buffer_printf(out, "%*s  ", table->calls_width, calls ? buffer_text(&text) : "-");
}

static bool has_means(const struct table *table)
{
    return table->calls_width && !table->is_graph &&
           strcmp(table->totals->type.unit, UNIT_NANOSECONDS) == 0;
}

static void add_mean(struct buffer *out, uint64_t time, uint64_t calls)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (calls)
        buffer_add_duration(&text, time / calls + (time % calls > (calls - 1) / 2));
    buffer_printf(out, "%*s  ", PER_CALL_WIDTH, calls ? buffer_text(&text) : "-");
}

static void add_titles(struct buffer *out, const struct table *table)
{
    buffer_add_byte(out, '\n');
    add_amount_title(out, "Self", table->amount_width);
    add_amount_title(out, "Total", table->amount_width);
    if (table->calls_width)
        buffer_printf(out, "%*s  ", table->calls_width, "Calls");
    if (has_means(table))
        buffer_printf(out, "%*s  %*s  ", PER_CALL_WIDTH, "Self/call", PER_CALL_WIDTH, "Total/call");
    buffer_printf(out, "%-*s  Function\n", (int)table->module_width, "Module");
}

static void add_row(struct buffer *out, const struct table *table, const struct function_cost *cost)
{
    add_amount(out, table->totals, cost->self, table->amount_width);
    add_amount(out, table->totals, cost->total, table->amount_width);
    add_calls(out, table, cost->calls, 0);
    if (has_means(table)) {
        add_mean(out, cost->self, cost->calls);
        add_mean(out, cost->total, cost->calls - cost->recursive_calls);
    }
    add_identity(out, table, cost, "");
}

static void add_rows(struct buffer *out, const struct table *table)
{
    if (table->graph.functions.count)
        add_titles(out, table);
    vector_for_each (cost, &table->graph.functions)
        add_row(out, table, cost);
}

void function_table_add_flat(struct buffer *out, const struct totals *totals)
{
    CLEANUP(table_free) struct table table = table_build(totals, SIZE_MAX);
    add_rows(out, &table);
}

void function_table_add_top(struct buffer *out, const struct totals *totals)
{
    CLEANUP(table_free)
    struct table table =
        table_build(totals, totals->event->measures.calls ? TOP_COUNTED_FUNCTIONS : TOP_FUNCTIONS);
    table.name_width = TOP_NAME_WIDTH;
    size_t kept = 0;
    vector_for_each (cost, &table.graph.functions)
        if (cost->self || cost->calls)
            table.graph.functions.items[kept++] = *cost;
    table.graph.functions.count = kept;
    add_rows(out, &table);
}

/* A function's place in the order of totals, and its calls with the largest first. */
struct neighbourhood {
    const struct function_cost *cost;
    VECTOR(const struct call_edge *) callers, callees;
};

static int compare_totals(const void *left, const void *right)
{
    const struct function_cost *a = ((const struct neighbourhood *)left)->cost;
    const struct function_cost *b = ((const struct neighbourhood *)right)->cost;
    int order = compare_u64(b->total, a->total);
    return order ? order : (a < b) - (a > b);
}

static void add_neighbour(struct buffer *out, const struct table *table,
                          const struct call_edge *edge, uint32_t function, const char *marker)
{
    add_amount_title(out, "", table->amount_width);
    add_amount(out, table->totals, edge->weight, table->amount_width);
    add_calls(out, table, edge->calls, table->graph.functions.items[edge->callee].calls);
    add_identity(out, table, &table->graph.functions.items[function], marker);
}

void function_table_add_graph(struct buffer *out, const struct totals *totals)
{
    CLEANUP(table_free) struct table table = table_build(totals, SIZE_MAX);
    call_graph_connect(&table.graph);
    size_t count = table.graph.functions.count;
    AUTO_FREE struct neighbourhood *blocks = allocate(count, sizeof *blocks);
    for (size_t i = 0; i < count; i++)
        blocks[i].cost = &table.graph.functions.items[i];
    vector_for_each (edge, &table.graph.edges) {
        vector_push(&blocks[edge->callee].callers, edge);
        vector_push(&blocks[edge->caller].callees, edge);
    }
    qsort(blocks, count, sizeof *blocks, compare_totals);
    table.is_graph = true;
    if (table.calls_width)
        table.calls_width = 2 * table.calls_width + 1;
    if (count)
        add_titles(out, &table);
    for (struct neighbourhood *block = blocks; block < blocks + count; block++) {
        buffer_add_byte(out, '\n');
        add_row(out, &table, block->cost);
        vector_for_each (edge, &block->callers)
            add_neighbour(out, &table, *edge, (*edge)->caller, "  called by ");
        vector_for_each (edge, &block->callees)
            add_neighbour(out, &table, *edge, (*edge)->callee, "  calls ");
        vector_free(&block->callers);
        vector_free(&block->callees);
    }
}
