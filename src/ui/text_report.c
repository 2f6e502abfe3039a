#include "ui/report.h"

#include "base/system.h"
#include "base/text.h"
#include "profile/call_graph.h"
#include "profile/level.h"
#include "profile/task_costs.h"

enum {
    MAX_MODULE_WIDTH = 28,
    PROCESSES_SHOWN = 10,
    SUMMARY_FUNCTIONS = 5,
    SUMMARY_NAME_WIDTH = 100,
};

/* Adds untrusted text, shortened to `width` characters, and gives the number that it took. */
static size_t add_shortened(struct buffer *out, const char *text, size_t width)
{
    CLEANUP(buffer_free) struct buffer safe = {0};
    buffer_add_printable(&safe, text);
    size_t length = text_length(buffer_text(&safe));
    if (length > width) {
        safe.size = text_prefix_size(safe.bytes, width - 3);
        buffer_add_string(&safe, "...");
    }
    buffer_add(out, safe.bytes, safe.size);
    return min_u64(length, width);
}

static void add_field(struct buffer *out, const char *title, const char *value)
{
    if (!value || !*value)
        return;
    buffer_printf(out, "%-10s", title);
    buffer_add_printable(out, value);
    buffer_add_byte(out, '\n');
}

static void add_described(struct buffer *out, const char *title, const struct totals *totals,
                          void (*describe)(struct buffer *, const struct totals *))
{
    CLEANUP(buffer_free) struct buffer text = {0};
    describe(&text, totals);
    add_field(out, title, buffer_text(&text));
}

static void describe_recording(struct buffer *text, const struct totals *totals)
{
    describe_amount(text, totals);
    if (totals->duration) {
        buffer_add_string(text, ", recorded over ");
        buffer_add_duration(text, totals->duration);
    }
}

static void describe_modes(struct buffer *text, const struct totals *totals)
{
    uint64_t whole = totals->event->weight;
    uint64_t kernel = totals->by_layer[LAYER_KERNEL];
    if (whole)
        buffer_printf(text, "user %.1f%%, kernel %.1f%%", percent_of(whole - kernel, whole),
                      percent_of(kernel, whole));
}

static void add_remarks(struct buffer *out, const struct totals *totals)
{
    CLEANUP(remark_list_free) remark_list remarks = totals_remarks(totals);
    vector_for_each (remark, &remarks)
        add_field(out, "Note:", *remark);
}

static void add_percent(struct buffer *out, const struct totals *totals, uint64_t weight)
{
    buffer_printf(out, "%6.2f%% ", percent_of(weight, totals->event->weight));
}

/* A share and an amount, under a title of add_amount_title(). */
static void add_amount(struct buffer *out, const struct totals *totals, uint64_t weight, int width)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    CLEANUP(buffer_free) struct buffer safe = {0};
    describe_weight(&text, totals, weight);
    buffer_add_printable(&safe, buffer_text(&text));
    add_percent(out, totals, weight);
    buffer_printf(out, "%*s  ", width, buffer_text(&safe));
}

static void add_amount_title(struct buffer *out, const char *title, int width)
{
    buffer_printf(out, "%7s %*s  ", title, width, "");
}

static int amount_width(const struct totals *totals)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    describe_weight(&text, totals, totals->event->weight);
    bool is_time = strcmp(totals->type.unit, UNIT_NANOSECONDS) == 0;
    return (int)max_u64(text.size, is_time ? strlen("10.0 ms") : 0);
}

static void add_processes(struct buffer *out, const struct totals *totals)
{
    CLEANUP(task_cost_list_free) task_cost_list costs = costs_by_process(totals);
    if (!costs.count)
        return;
    int width = amount_width(totals);
    buffer_add_byte(out, '\n');
    add_amount_title(out, "Total", width);
    buffer_printf(out, "%7s %7s %8s  Process\n", "User", "Kernel", "PID");
    for (size_t i = 0; i < min_u64(costs.count, PROCESSES_SHOWN); i++) {
        const struct task_cost *cost = &costs.items[i];
        add_amount(out, totals, cost->total, width);
        add_percent(out, totals, cost->total - cost->kernel);
        add_percent(out, totals, cost->kernel);
        if (cost->pid < 0)
            buffer_printf(out, "%8s  ", "-");
        else
            buffer_printf(out, "%8d  ", cost->pid);
        buffer_add_printable(out, cost->name);
        buffer_add_byte(out, '\n');
    }
    if (costs.count > PROCESSES_SHOWN)
        buffer_printf(out, "  and %zu more, which --json lists\n", costs.count - PROCESSES_SHOWN);
}

static void add_header(struct buffer *out, const struct totals *totals)
{
    add_field(out, "Command:", profile_property(totals->profile, PROPERTY_COMMAND));
    add_field(out, "Sampler:", profile_property(totals->profile, PROPERTY_SAMPLER));
    add_described(out, "Samples:", totals, describe_recording);
    add_described(out, "Layers:", totals, describe_layers);
    add_described(out, "Modes:", totals, describe_modes);
    add_described(out, "Trust:", totals, describe_trust);
    add_remarks(out, totals);
    add_processes(out, totals);
}

/* The functions of a report, and how wide their columns are. */
struct table {
    const struct totals *totals;
    struct call_graph graph;
    int amount_width;
    size_t module_width;
    size_t name_width;
};

static const char *module_of(const struct totals *totals, const struct function_cost *cost)
{
    const struct function *function = &totals->profile->functions.items[cost->label.function];
    const char *name = base_name(function_origin(totals->profile, function));
    if (*name)
        return name;
    return function->kind == CODE_KERNEL ? "[kernel]" : "-";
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
    return table;
}

static void table_free(struct table *table)
{
    call_graph_free(&table->graph);
}

/* The module, and the name after `marker`. */
static void add_identity(struct buffer *out, const struct table *table,
                         const struct function_cost *cost, const char *marker)
{
    const struct profile *profile = table->totals->profile;
    size_t taken = add_shortened(out, module_of(table->totals, cost), table->module_width);
    buffer_printf(out, "%*s  %s", (int)(table->module_width - taken), "", marker);
    CLEANUP(buffer_free) struct buffer name = {0};
    buffer_add_string(&name, cost->label.name);
    if (cost->label.line && *cost->label.file)
        buffer_printf(&name, " (%s:%u)", base_name(cost->label.file), cost->label.line);
    if (cost->host)
        buffer_printf(&name, " [inlined in %s", profile->functions.items[cost->host].name);
    if (cost->host_count > 1)
        buffer_printf(&name, " and %u more", cost->host_count - 1);
    if (cost->host)
        buffer_add_byte(&name, ']');
    add_shortened(out, buffer_text(&name), table->name_width);
    buffer_add_byte(out, '\n');
}

static void add_titles(struct buffer *out, const struct table *table)
{
    buffer_add_byte(out, '\n');
    add_amount_title(out, "Self", table->amount_width);
    add_amount_title(out, "Total", table->amount_width);
    buffer_printf(out, "%-*s  Function\n", (int)table->module_width, "Module");
}

static void add_row(struct buffer *out, const struct table *table, const struct function_cost *cost)
{
    add_amount(out, table->totals, cost->self, table->amount_width);
    add_amount(out, table->totals, cost->total, table->amount_width);
    add_identity(out, table, cost, "");
}

static void add_rows(struct buffer *out, const struct table *table)
{
    if (table->graph.functions.count)
        add_titles(out, table);
    vector_for_each (cost, &table->graph.functions)
        add_row(out, table, cost);
}

void report_functions(struct buffer *out, const struct totals *totals)
{
    CLEANUP(table_free) struct table table = table_build(totals, SIZE_MAX);
    add_header(out, totals);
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

static void add_neighbour(struct buffer *out, const struct table *table, uint32_t function,
                          uint64_t weight, const char *marker)
{
    add_amount_title(out, "", table->amount_width);
    add_amount(out, table->totals, weight, table->amount_width);
    add_identity(out, table, &table->graph.functions.items[function], marker);
}

void report_call_graph(struct buffer *out, const struct totals *totals)
{
    CLEANUP(table_free) struct table table = table_build(totals, SIZE_MAX);
    size_t count = table.graph.functions.count;
    AUTO_FREE struct neighbourhood *blocks = allocate(count, sizeof *blocks);
    for (size_t i = 0; i < count; i++)
        blocks[i].cost = &table.graph.functions.items[i];
    vector_for_each (edge, &table.graph.edges) {
        vector_push(&blocks[edge->callee].callers, edge);
        vector_push(&blocks[edge->caller].callees, edge);
    }
    qsort(blocks, count, sizeof *blocks, compare_totals);
    add_header(out, totals);
    if (count)
        add_titles(out, &table);
    for (struct neighbourhood *block = blocks; block < blocks + count; block++) {
        buffer_add_byte(out, '\n');
        add_row(out, &table, block->cost);
        vector_for_each (edge, &block->callers)
            add_neighbour(out, &table, (*edge)->caller, (*edge)->weight, "  called by ");
        vector_for_each (edge, &block->callees)
            add_neighbour(out, &table, (*edge)->callee, (*edge)->weight, "  calls ");
        vector_free(&block->callers);
        vector_free(&block->callees);
    }
}

void report_summary(struct buffer *out, const struct totals *totals)
{
    CLEANUP(table_free) struct table table = table_build(totals, SUMMARY_FUNCTIONS);
    table.name_width = SUMMARY_NAME_WIDTH;
    while (table.graph.functions.count && !vector_last(&table.graph.functions)->self)
        table.graph.functions.count--;
    add_rows(out, &table);
    buffer_add_byte(out, '\n');
    add_field(out, "Sampler:", profile_property(totals->profile, PROPERTY_SAMPLER));
    add_described(out, "Samples:", totals, describe_recording);
    add_described(out, "Layers:", totals, describe_layers);
    add_described(out, "Trust:", totals, describe_trust);
    if (!totals->event->entries.count)
        add_field(out, "Note:",
                  "The target used too little CPU time to be sampled. Give it more work, or "
                  "raise the rate with -F.");
    add_remarks(out, totals);
}
