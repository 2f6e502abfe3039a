#include "ui/report/report.h"

#include "analysis/costs/task_costs.h"
#include "base/system.h"
#include "base/text.h"
#include "ui/fields.h"
#include "ui/report/amounts.h"
#include "ui/report/function_table.h"
#include "ui/report/group_report.h"
#include "ui/report/wait_report.h"

/* More than this without a sample has another cause. */
#define TOO_LITTLE_TIME (20 * MILLISECOND)

enum {
    PROCESSES_SHOWN = 10,
    WAITS_SHOWN = 20,
    WAITS_IN_SUMMARY = 5,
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
    if (totals->duration) {
        buffer_add_string(text, ", recorded over ");
        buffer_add_duration(text, totals->duration);
    }
}

static void describe_modes(struct buffer *text, const struct totals *totals)
{
    uint64_t whole = totals->event->measures.weight;
    uint64_t kernel = totals->by_layer[LAYER_KERNEL];
    uint64_t waiting = totals->by_layer[LAYER_WAITING];
    if (whole && !totals_are_traced(totals))
        buffer_printf(text, "user %.1f%%, kernel %.1f%%",
                      percent_of(whole - kernel - waiting, whole), percent_of(kernel, whole));
    if (waiting)
        buffer_printf(text, ", waiting %.1f%%", percent_of(waiting, whole));
}

static void add_remarks(struct buffer *out, const struct totals *totals)
{
    CLEANUP(remark_list_free) remark_list remarks = totals_remarks(totals);
    vector_for_each (remark, &remarks)
        add_field(out, "Note:", *remark);
}

static void add_processes(struct buffer *out, const struct totals *totals)
{
    CLEANUP(task_cost_list_free) task_cost_list costs = costs_by_process(totals);
    if (!costs.count)
        return;
    int width = amount_width(totals);
    buffer_add_byte(out, '\n');
    add_amount_title(out, "Total", width);
    bool has_modes = !totals_are_traced(totals);
    if (has_modes)
        buffer_printf(out, "%7s %7s ", "User", "Kernel");
    if (totals->by_layer[LAYER_WAITING])
        buffer_add_string(out, "Waiting ");
    buffer_printf(out, "%8s  Process\n", "PID");
    for (size_t i = 0; i < min_u64(costs.count, PROCESSES_SHOWN); i++) {
        const struct task_cost *cost = &costs.items[i];
        add_amount(out, totals, cost->total, width);
        if (has_modes) {
            add_percent(out, totals, cost->user);
            add_percent(out, totals, cost->kernel);
        }
        if (totals->by_layer[LAYER_WAITING])
            add_percent(out, totals, cost->waiting);
        if (cost->pid < 0)
            buffer_printf(out, "%8s  ", "-");
        else
            buffer_printf(out, "%8d  ", cost->pid);
        add_printable_line(out, cost->name);
    }
    if (costs.count > PROCESSES_SHOWN)
        buffer_printf(out, "  and %zu more, which --json lists\n", costs.count - PROCESSES_SHOWN);
}

static void add_source(struct buffer *out, const struct totals *totals)
{
    bool is_traced = totals_are_traced(totals);
    if (!is_traced)
        add_field(out, "Sampler:", profile_property(totals->profile, PROPERTY_SAMPLER));
    add_described(out, is_traced ? "Traced:" : "Samples:", totals, describe_recording);
    add_described(out, "Layers:", totals, describe_layers);
    add_described(out, "States:", totals, describe_states);
}

static void add_header(struct buffer *out, const struct totals *totals)
{
    add_field(out, "Command:", profile_property(totals->profile, PROPERTY_COMMAND));
    add_source(out, totals);
    add_described(out, "Modes:", totals, describe_modes);
    add_described(out, "Trust:", totals, describe_trust);
    add_remarks(out, totals);
    if (totals->filters->by.count) {
        group_report_add_table(out, totals);
        return;
    }
    add_processes(out, totals);
    wait_report_add_table(out, totals, WAITS_SHOWN);
}

void report_functions(struct buffer *out, const struct totals *totals)
{
    add_header(out, totals);
    if (!totals->filters->by.count)
        function_table_add_flat(out, totals);
}

void report_call_graph(struct buffer *out, const struct totals *totals)
{
    add_header(out, totals);
    function_table_add_graph(out, totals);
}

/* NULL unless the run was too short. */
static const char *shortness_note(const struct totals *totals)
{
    bool is_short = totals->event->measures.weight == totals->unsampled &&
                    totals->unsampled < TOO_LITTLE_TIME && !totals_are_traced(totals);
    return is_short ? "The target used too little CPU time to be sampled. Give it more work, or "
                      "raise the rate with -F."
                    : NULL;
}

remark_list report_summary_warnings(const struct totals *totals)
{
    remark_list warnings = totals_warnings(totals);
    if (shortness_note(totals))
        vector_push(&warnings, copy_string(shortness_note(totals)));
    return warnings;
}

void report_summary(struct buffer *out, const struct totals *totals)
{
    function_table_add_top(out, totals);
    wait_report_add_table(out, totals, WAITS_IN_SUMMARY);
    if (totals->filters->by.count)
        group_report_add_table(out, totals);
    buffer_add_byte(out, '\n');
    add_source(out, totals);
    add_described(out, "Trust:", totals, describe_trust);
    add_field(out, "Note:", shortness_note(totals));
    add_remarks(out, totals);
}
