#include "ui/report/report.h"

#include "analysis/call_graph.h"
#include "analysis/hook_costs.h"
#include "analysis/task_costs.h"
#include "base/system.h"
#include "io/json.h"
#include "profile/gap.h"
#include "profile/level.h"
#include "ui/report/wait_report.h"

/* A negative id is unknown. */
static void add_task_id(struct buffer *out, const char *key, int32_t id)
{
    if (id < 0)
        json_text(out, key, NULL);
    else
        json_number(out, key, (uint64_t)id);
}

static void add_events(struct buffer *out, const struct totals *totals)
{
    json_begin_list(out, "events");
    for (type_id id = 0; id < totals->profile->types.count; id++) {
        const struct event_tally *event = tally_of_type(totals->tally, id);
        json_begin_row(out);
        json_text(out, "name", totals->profile->types.items[id].name);
        json_text(out, "unit", totals->profile->types.items[id].unit);
        json_number(out, "samples", event->measures.samples);
        json_number(out, "total", event->measures.weight);
        if (event->measures.calls)
            json_number(out, "calls", event->measures.calls);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');
}

static void add_functions(struct buffer *out, const struct totals *totals,
                          const struct call_graph *graph)
{
    const struct profile *profile = totals->profile;
    json_begin_list(out, "functions");
    vector_for_each (cost, &graph->functions) {
        const struct function *function = &profile->functions.items[cost->label.function];
        json_begin_row(out);
        json_text(out, "name", function->name);
        json_text(out, "module", base_name(function_origin(profile, function)));
        json_text(out, "kind", code_kind_name(function->kind));
        json_text(out, "file", cost->label.file);
        if (totals->filters->lines)
            json_number(out, "line", cost->label.line);
        json_number(out, "self", cost->self);
        json_number(out, "total", cost->total);
        if (totals->event->measures.calls)
            json_number(out, "calls", cost->calls);
        if (cost->recursive_calls)
            json_number(out, "recursive_calls", cost->recursive_calls);
        if (cost->host)
            json_text(out, "inlined_into", profile->functions.items[cost->host].name);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');
}

static void add_edges(struct buffer *out, const struct totals *totals,
                      const struct call_graph *graph)
{
    json_begin_list(out, "graph");
    vector_for_each (edge, &graph->edges) {
        json_begin_row(out);
        json_number(out, "caller", edge->caller);
        json_number(out, "callee", edge->callee);
        json_number(out, "total", edge->weight);
        if (totals->event->measures.calls)
            json_number(out, "calls", edge->calls);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');
}

static void add_tasks(struct buffer *out, const struct totals *totals, bool threads)
{
    CLEANUP(task_cost_list_free)
    task_cost_list costs = threads ? costs_by_thread(totals) : costs_by_process(totals);
    json_begin_list(out, threads ? "threads" : "processes");
    vector_for_each (cost, &costs) {
        json_begin_row(out);
        add_task_id(out, "pid", cost->pid);
        if (threads)
            add_task_id(out, "tid", cost->tid);
        json_text(out, "name", cost->name);
        json_number(out, "total", cost->total);
        json_number(out, "user", cost->user);
        json_number(out, "kernel", cost->kernel);
        if (totals->by_layer[LAYER_WAITING] || cost->waiting)
            json_number(out, "waiting", cost->waiting);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');
}

static void add_gaps(struct buffer *out, const struct totals *totals)
{
    json_begin_list(out, "gaps");
    for (enum gap gap = 1; gap < GAP_COUNT; gap++) {
        if (totals->gap_shares[gap] <= 0)
            continue;
        json_begin_row(out);
        json_text(out, "name", gap_name(gap));
        json_real(out, "share", totals->gap_shares[gap]);
        json_text(out, "advice", gap_advice(gap));
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');
}

static void add_notes(struct buffer *out, const struct profile *profile)
{
    json_begin_list(out, "notes");
    vector_for_each (property, &profile->properties)
        if (strcmp(property->key, PROPERTY_NOTE) == 0)
            json_text_row(out, property->value);
    buffer_add_byte(out, ']');
}

static void add_hook_costs(struct buffer *out, const struct totals *totals)
{
    CLEANUP(hook_cost_list_free) hook_cost_list costs = hook_costs(totals);
    if (!costs.count)
        return;
    json_begin_list(out, "hooks");
    vector_for_each (cost, &costs) {
        json_begin_row(out);
        json_text(out, "kind", code_kind_name(cost->kind));
        json_number(out, "cost", cost->per_call);
        json_number(out, "calls", cost->calls);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');
    struct hook_overhead overhead;
    if (hook_overhead(totals, &overhead)) {
        json_number(out, "hook_time", overhead.hook_time);
        json_number(out, "traced_cpu_time", overhead.cpu_time);
    }
}

void report_json(struct buffer *out, const struct totals *totals, bool with_graph)
{
    CLEANUP(call_graph_free) struct call_graph graph = call_graph_build(totals);
    buffer_add_byte(out, '{');
    json_text(out, "sampler", profile_property(totals->profile, PROPERTY_SAMPLER));
    json_number(out, "lost", totals->tally->lost);
    json_real(out, "complete_stacks", totals->complete);
    json_number(out, "unsampled", totals->unsampled);
    json_text(out, "command", profile_property(totals->profile, PROPERTY_COMMAND));
    json_number(out, "duration", totals->duration);
    json_text(out, "event", totals->type.name);
    add_events(out, totals);
    add_tasks(out, totals, false);
    add_tasks(out, totals, true);
    wait_report_add_json(out, totals);
    add_gaps(out, totals);
    add_notes(out, totals->profile);
    add_hook_costs(out, totals);
    add_functions(out, totals, &graph);
    if (with_graph)
        add_edges(out, totals, &graph);
    buffer_add_string(out, "}\n");
}
