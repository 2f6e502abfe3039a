#include "ui/report/report.h"

#include "analysis/heap/balance.h"
#include "analysis/labels/groups.h"
#include "base/system.h"
#include "base/text.h"
#include "profile/level.h"
#include "profile/wait.h"
#include "resolve/offline/stripped_hint.h"
#include "ui/fields.h"
#include "ui/report/function_table.h"
#include "ui/report/own_table.h"
#include "ui/report/tree_table.h"
#include "ui/table.h"

/* More than this without a sample has another cause. */
#define TOO_LITTLE_TIME (20 * MILLISECOND)

enum {
    PROCESSES_SHOWN = 10,
    WAITS_SHOWN = 20,
    WAITS_IN_SUMMARY = 5,
    TOP_FUNCTIONS = 5,
    TOP_FUNCTIONS_AFTER_OWN = 3,
    TOP_COUNTED_FUNCTIONS = 10,
};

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
    if (totals->duration)
        buffer_printf(text, ", recorded over %s", duration_text(totals->duration).text);
}

static bool has_modes(const struct totals *totals)
{
    return !(totals->type.attributes & (TYPE_COUNTED | TYPE_REPORTED | TYPE_OF_MEMORY));
}

static void describe_modes(struct buffer *text, const struct totals *totals)
{
    uint64_t whole = totals->event->measures.weight;
    uint64_t kernel = totals->by_layer[LAYER_KERNEL];
    uint64_t waiting = totals->by_layer[LAYER_WAITING];
    if (whole && has_modes(totals))
        buffer_printf(text, "user %.1f%%, kernel %.1f%%",
                      percent_of(whole - kernel - waiting, whole), percent_of(kernel, whole));
    if (waiting)
        buffer_printf(text, ", waiting %.1f%%", percent_of(waiting, whole));
}

static void add_remarks(struct buffer *out, const struct totals *totals)
{
    CLEANUP(remark_list_free) remark_list remarks = remarks_with_hint(totals);
    vector_for_each (remark, &remarks)
        add_field(out, "Note:", *remark);
}

static void add_processes(struct buffer *out, const struct totals *totals)
{
    AUTO_FREE subtotal_list rows = subtotals_by_task(totals, false);
    struct table table = {0};
    table_amount_column(&table, "Total");
    if (has_modes(totals)) {
        table_column(&table, "User", ALIGN_RIGHT);
        table_column(&table, "Kernel", ALIGN_RIGHT);
    }
    if (totals->by_layer[LAYER_WAITING])
        table_column(&table, "Waiting", ALIGN_RIGHT);
    table_column(&table, "PID", ALIGN_RIGHT);
    table_column(&table, "Process", ALIGN_LEFT);
    for (size_t i = 0; i < min_u64(rows.count, PROCESSES_SHOWN); i++) {
        const struct subtotal *row = &rows.items[i];
        const struct process *process = process_of_thread(totals->profile, row->example->thread);
        table_amount(&table, totals, row->measures.weight);
        if (has_modes(totals)) {
            table_share(&table, totals, row->measures.weight - row->kernel - row->waiting);
            table_share(&table, totals, row->kernel);
        }
        if (totals->by_layer[LAYER_WAITING])
            table_share(&table, totals, row->waiting);
        buffer_printf(table_cell(&table), process->pid < 0 ? "-" : "%d", process->pid);
        buffer_add_string(table_cell(&table), process->name);
    }
    table_finish(&table, out);
    if (rows.count > PROCESSES_SHOWN)
        buffer_printf(out, "  and %zu more, which --json lists\n", rows.count - PROCESSES_SHOWN);
}

static void add_waits(struct buffer *out, const struct totals *totals, size_t row_limit)
{
    AUTO_FREE subtotal_list rows = subtotals_by_wait(totals);
    struct table table = {0};
    table_amount_column(&table, "Waited");
    table_column(&table, "For", ALIGN_LEFT);
    table_column(&table, "In", ALIGN_LEFT);
    for (size_t i = 0; i < min_u64(rows.count, row_limit); i++) {
        function_id id = (function_id)rows.items[i].key;
        const struct function *function = &totals->profile->functions.items[id];
        const char *module = base_name(function_origin(totals->profile, function));
        table_amount(&table, totals, rows.items[i].measures.weight);
        buffer_add_string(table_cell(&table),
                          wait_names[(enum wait)(rows.items[i].key >> 32)].title);
        buffer_printf(table_cell(&table), *module ? "%s (%s)" : "%s", id ? function->name : "-",
                      module);
    }
    table_finish(&table, out);
}

static void add_groups(struct buffer *out, const struct totals *totals, struct row_choice choice)
{
    AUTO_FREE subtotal_list rows = subtotals_by_group(totals);
    struct measures whole = totals->event->measures;
    struct table table = {0};
    table_amount_column(&table, "Total");
    if (whole.calls || whole.samples)
        table_column(&table, whole.calls ? "Calls" : "Samples", ALIGN_RIGHT);
    vector_for_each (key, &totals->filters->by)
        table_column(&table, key->name, ALIGN_LEFT);
    for (size_t i = 0; i < rows_shown(choice, rows.count); i++) {
        const struct subtotal *row = &rows.items[i];
        table_amount(&table, totals, row->measures.weight);
        if (whole.calls || whole.samples)
            buffer_add_string(
                table_cell(&table),
                count_text(whole.calls ? row->measures.calls : row->measures.samples).text);
        vector_for_each (key, &totals->filters->by) {
            struct buffer *cell = table_cell(&table);
            size_t start = cell->size;
            describe_values(cell, &totals->profile->label_sets.items[row->example->labels],
                            key->name);
            buffer_add_string(cell, cell->size > start ? "" : "[none]");
        }
    }
    table_finish(&table, out);
    add_rows_left_out(out, choice, rows.count);
}

static void add_source(struct buffer *out, const struct totals *totals)
{
    bool is_traced = totals_are_traced(totals);
    if (!is_traced)
        add_field(out, "Sampler:", profile_property(totals->profile, PROPERTY_SAMPLER));
    add_described(out, is_traced ? "Traced:" : "Samples:", totals, describe_recording);
    add_described(out, "Layers:", totals, describe_layers);
    add_described(out, "States:", totals, describe_states);
    add_described(out, "Heap:", totals, describe_heap);
    add_described(out, "Mapped:", totals, describe_mappings);
    add_described(out, "Resident:", totals, describe_resident);
    add_described(out, "Also:", totals, describe_memory_events);
}

static void add_header(struct buffer *out, const struct totals *totals, struct row_choice groups)
{
    add_field(out, "Command:", profile_property(totals->profile, PROPERTY_COMMAND));
    add_source(out, totals);
    add_described(out, "Modes:", totals, describe_modes);
    add_described(out, "Trust:", totals, describe_trust);
    add_remarks(out, totals);
    if (totals->filters->by.count)
        add_groups(out, totals, groups);
}

void report_tree(struct buffer *out, const struct totals *totals)
{
    add_header(out, totals, (struct row_choice){0});
    tree_table_add(out, totals);
}

void report_text(struct buffer *out, const struct totals *totals, bool with_graph,
                 struct row_choice rows)
{
    add_header(out, totals, rows);
    if (totals->filters->by.count && !with_graph)
        return;
    CLEANUP(call_graph_free) struct call_graph graph = call_graph_build(totals);
    if (!with_graph)
        own_table_add(out, totals, &graph.tree, OWN_TABLE_LONG);
    if (!totals->filters->by.count) {
        add_processes(out, totals);
        add_waits(out, totals, WAITS_SHOWN);
    }
    (with_graph ? function_table_add_graph : function_table_add_flat)(out, totals, &graph, rows);
}

/* NULL unless the run was too short. */
static const char *shortness_note(const struct totals *totals)
{
    bool is_short = totals->event->measures.weight == totals->unsampled &&
                    totals->unsampled < TOO_LITTLE_TIME && has_modes(totals);
    return is_short ? "The target used too little CPU time to be sampled. Give it more work, or "
                      "raise the rate with -F."
                    : NULL;
}

remark_list report_summary_warnings(const struct totals *totals)
{
    remark_list warnings = totals_list_remarks(totals, false);
    if (shortness_note(totals))
        vector_push(&warnings, copy_string(shortness_note(totals)));
    return warnings;
}

void report_summary(struct buffer *out, const struct totals *totals)
{
    size_t start = out->size;
    CLEANUP(call_graph_free) struct call_graph graph = call_graph_build(totals);
    own_table_add(out, totals, &graph.tree, OWN_TABLE_SHORT);
    size_t top = out->size > start ? TOP_FUNCTIONS_AFTER_OWN : TOP_FUNCTIONS;
    function_table_add_short(out, totals, &graph,
                             totals->event->measures.calls ? TOP_COUNTED_FUNCTIONS : top);
    add_waits(out, totals, WAITS_IN_SUMMARY);
    if (totals->filters->by.count)
        add_groups(out, totals, (struct row_choice){0});
    buffer_add_byte(out, '\n');
    add_source(out, totals);
    add_described(out, "Trust:", totals, describe_trust);
    add_field(out, "Note:", shortness_note(totals));
    add_remarks(out, totals);
}
