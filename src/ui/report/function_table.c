#include "ui/report/function_table.h"

#include "analysis/costs/call_graph.h"
#include "base/text.h"
#include "ui/fields.h"
#include "ui/names.h"
#include "ui/table.h"

enum {
    TOP_NAME_WIDTH = 100,
};

struct function_table {
    struct table text;
    const struct totals *totals;
    bool has_means, has_percentiles;
    size_t name_width;
};

/* The module, and the name after `marker`, which is empty in a function's own row. */
static void add_identity(struct function_table *table, const struct function_cost *cost,
                         const char *marker)
{
    const struct profile *profile = table->totals->profile;
    table_module(&table->text, module_name_of(profile, cost->caption.function));
    CLEANUP(buffer_free) struct buffer name = {0};
    buffer_add_string(&name, marker);
    describe_name_and_line(&name, &cost->caption);
    if (cost->host)
        buffer_printf(&name, " [inlined in %s", profile->functions.items[cost->host].name);
    if (cost->host_count > 1)
        buffer_printf(&name, " and %u more", cost->host_count - 1);
    if (cost->host)
        buffer_add_byte(&name, ']');
    struct buffer *cell = table_cell(&table->text);
    add_shortened(cell, buffer_text(&name), table->name_width);
    if (cost->recursive_calls && !*marker)
        buffer_printf(cell, " [%s recursive]", count_text(cost->recursive_calls).text);
}

/* "calls", or "calls/all" if they are a part of all. None at all is "-": it may have no hook. */
static void add_calls(struct function_table *table, uint64_t calls, uint64_t all)
{
    if (!table->totals->event->measures.calls)
        return;
    struct buffer *cell = table_cell(&table->text);
    buffer_add_string(cell, calls ? count_text(calls).text : "-");
    if (calls && all)
        buffer_printf(cell, "/%s", count_text(all).text);
}

static void add_mean(struct buffer *cell, uint64_t time, uint64_t calls)
{
    buffer_add_string(
        cell, calls ? duration_text(time / calls + (time % calls > (calls - 1) / 2)).text : "-");
}

static struct function_table start_table(const struct totals *totals, bool with_means,
                                         size_t name_width)
{
    bool has_calls = totals->event->measures.calls;
    struct table text = {0};
    table_amount_column(&text, "Self");
    table_amount_column(&text, "Total");
    if (has_calls)
        table_column(&text, "Calls", ALIGN_RIGHT);
    with_means &= has_calls && totals_are_time(totals);
    bool with_percentiles = with_means && totals->event->timed_calls;
    if (with_means) {
        table_column(&text, "Self/call", ALIGN_RIGHT);
        table_column(&text, "Total/call", ALIGN_RIGHT);
    }
    if (with_percentiles) {
        table_column(&text, "Median", ALIGN_RIGHT);
        table_column(&text, "99%", ALIGN_RIGHT);
        table_column(&text, "Maximum", ALIGN_RIGHT);
    }
    table_column(&text, "Module", ALIGN_LEFT);
    table_column(&text, "Function", ALIGN_LEFT);
    return (struct function_table){text, totals, with_means, with_percentiles, name_width};
}

static void add_row(struct function_table *table, const struct function_cost *cost)
{
    table_amount(&table->text, table->totals, cost->self);
    table_amount(&table->text, table->totals, cost->total);
    add_calls(table, cost->calls, 0);
    if (table->has_means) {
        add_mean(table_cell(&table->text), cost->self, cost->calls);
        add_mean(table_cell(&table->text), cost->total, cost->calls - cost->recursive_calls);
    }
    const uint64_t times[] = {cost->times.median, cost->times.p99, cost->times.maximum};
    for (size_t i = 0; table->has_percentiles && i < COUNT_OF(times); i++)
        buffer_add_string(table_cell(&table->text),
                          cost->times.timed_calls ? duration_text(times[i]).text : "-");
    add_identity(table, cost, "");
}

void function_table_add_flat(struct buffer *out, const struct totals *totals,
                             struct call_graph *graph, struct row_choice rows)
{
    sort_functions(graph, rows.order);
    struct function_table table = start_table(totals, true, SIZE_MAX);
    for (size_t i = 0; i < rows_shown(rows, graph->functions.count); i++)
        add_row(&table, &graph->functions.items[i]);
    table_finish(&table.text, out);
    add_rows_left_out(out, rows, graph->functions.count);
}

void function_table_add_short(struct buffer *out, const struct totals *totals,
                              const struct call_graph *graph, size_t top)
{
    struct function_table table = start_table(totals, true, TOP_NAME_WIDTH);
    vector_for_each (cost, &graph->functions)
        if ((size_t)(cost - graph->functions.items) < top && (cost->self || cost->calls))
            add_row(&table, cost);
    table_finish(&table.text, out);
}

/* A function's calls, with the largest first. */
struct neighbourhood {
    const struct function_cost *cost;
    VECTOR(const struct call_edge *) callers, callees;
};

static void add_neighbour(struct function_table *table, const struct call_graph *graph,
                          const struct call_edge *edge, uint32_t function, const char *marker)
{
    table_cell(&table->text);
    table_amount(&table->text, table->totals, edge->weight);
    add_calls(table, edge->calls, graph->functions.items[edge->callee].calls);
    add_identity(table, &graph->functions.items[function], marker);
}

void function_table_add_graph(struct buffer *out, const struct totals *totals,
                              struct call_graph *graph, struct row_choice rows)
{
    sort_functions(graph, rows.order ?: ORDER_TOTAL);
    call_graph_connect(graph);
    size_t count = graph->functions.count;
    AUTO_FREE struct neighbourhood *blocks = allocate(count, sizeof *blocks);
    for (size_t i = 0; i < count; i++)
        blocks[i].cost = &graph->functions.items[i];
    vector_for_each (edge, &graph->edges) {
        vector_push(&blocks[edge->callee].callers, edge);
        vector_push(&blocks[edge->caller].callees, edge);
    }
    struct function_table table = start_table(totals, false, SIZE_MAX);
    for (struct neighbourhood *block = blocks; block < blocks + rows_shown(rows, count); block++) {
        table_blank_row(&table.text);
        add_row(&table, block->cost);
        vector_for_each (edge, &block->callers)
            add_neighbour(&table, graph, *edge, (*edge)->caller, "  called by ");
        vector_for_each (edge, &block->callees)
            add_neighbour(&table, graph, *edge, (*edge)->callee, "  calls ");
    }
    for (size_t i = 0; i < count; i++) {
        vector_free(&blocks[i].callers);
        vector_free(&blocks[i].callees);
    }
    table_finish(&table.text, out);
    add_rows_left_out(out, rows, count);
}
