#include "ui/report/report.h"

#include "analysis/costs/call_graph.h"
#include "analysis/costs/hook_costs.h"
#include "analysis/costs/task_costs.h"
#include "base/system.h"
#include "io/json.h"
#include "profile/gap.h"
#include "profile/level.h"
#include "ui/report/group_report.h"
#include "ui/report/wait_report.h"

/* A negative id is unknown. */
static void add_task_id(struct json *json, const char *key, int32_t id)
{
    if (id < 0)
        json_text(json, key, NULL);
    else
        json_number(json, key, (uint64_t)id);
}

static void add_events(struct json *json, const struct totals *totals)
{
    json_rows(json, "events");
    for (type_id id = 0; id < totals->profile->types.count; id++) {
        const struct event_tally *event = tally_of_type(totals->tally, id);
        json_object(json, NULL);
        json_text(json, "name", totals->profile->types.items[id].name);
        json_text(json, "unit", totals->profile->types.items[id].unit);
        json_number(json, "samples", event->measures.samples);
        json_number(json, "total", event->measures.weight);
        if (event->measures.calls)
            json_number(json, "calls", event->measures.calls);
        json_end(json);
    }
    json_end(json);
}

static void add_functions(struct json *json, const struct totals *totals,
                          const struct call_graph *graph)
{
    const struct profile *profile = totals->profile;
    json_rows(json, "functions");
    vector_for_each (cost, &graph->functions) {
        const struct function *function = &profile->functions.items[cost->caption.function];
        json_object(json, NULL);
        json_text(json, "name", function->name);
        json_text(json, "module", base_name(function_origin(profile, function)));
        json_text(json, "kind", code_kind_name(function->kind));
        json_text(json, "file", cost->caption.file);
        if (totals->filters->lines)
            json_number(json, "line", cost->caption.line);
        json_number(json, "self", cost->self);
        json_number(json, "total", cost->total);
        if (totals->event->measures.calls)
            json_number(json, "calls", cost->calls);
        if (cost->recursive_calls)
            json_number(json, "recursive_calls", cost->recursive_calls);
        if (cost->host)
            json_text(json, "inlined_into", profile->functions.items[cost->host].name);
        json_end(json);
    }
    json_end(json);
}

static void add_edges(struct json *json, const struct totals *totals,
                      const struct call_graph *graph)
{
    json_rows(json, "graph");
    vector_for_each (edge, &graph->edges) {
        json_object(json, NULL);
        json_number(json, "caller", edge->caller);
        json_number(json, "callee", edge->callee);
        json_number(json, "total", edge->weight);
        if (totals->event->measures.calls)
            json_number(json, "calls", edge->calls);
        json_end(json);
    }
    json_end(json);
}

static void add_tasks(struct json *json, const struct totals *totals, bool threads)
{
    CLEANUP(task_cost_list_free)
    task_cost_list costs = threads ? costs_by_thread(totals) : costs_by_process(totals);
    json_rows(json, threads ? "threads" : "processes");
    vector_for_each (cost, &costs) {
        json_object(json, NULL);
        add_task_id(json, "pid", cost->pid);
        if (threads)
            add_task_id(json, "tid", cost->tid);
        json_text(json, "name", cost->name);
        json_number(json, "total", cost->total);
        json_number(json, "user", cost->user);
        json_number(json, "kernel", cost->kernel);
        if (totals->by_layer[LAYER_WAITING] || cost->waiting)
            json_number(json, "waiting", cost->waiting);
        json_end(json);
    }
    json_end(json);
}

static void add_gaps(struct json *json, const struct totals *totals)
{
    json_rows(json, "gaps");
    for (enum gap gap = 1; gap < GAP_COUNT; gap++) {
        if (totals->gap_shares[gap] <= 0)
            continue;
        json_object(json, NULL);
        json_text(json, "name", gap_name(gap));
        json_real(json, "share", totals->gap_shares[gap]);
        json_text(json, "advice", gap_advice(gap));
        json_end(json);
    }
    json_end(json);
}

static void add_notes(struct json *json, const struct profile *profile)
{
    json_rows(json, "notes");
    vector_for_each (property, &profile->properties)
        if (strcmp(property->key, PROPERTY_NOTE) == 0)
            json_text(json, NULL, property->value);
    json_end(json);
}

static void add_hook_costs(struct json *json, const struct totals *totals)
{
    CLEANUP(hook_cost_list_free) hook_cost_list costs = hook_costs(totals);
    if (!costs.count)
        return;
    json_rows(json, "hooks");
    vector_for_each (cost, &costs) {
        json_object(json, NULL);
        json_text(json, "kind", code_kind_name(cost->kind));
        json_number(json, "cost", cost->per_call);
        json_number(json, "calls", cost->calls);
        json_end(json);
    }
    json_end(json);
    struct hook_overhead overhead;
    if (hook_overhead(totals, &overhead)) {
        json_number(json, "hook_time", overhead.hook_time);
        json_number(json, "traced_cpu_time", overhead.cpu_time);
    }
}

void report_json(struct buffer *out, const struct totals *totals, bool with_graph)
{
    CLEANUP(call_graph_free) struct call_graph graph = call_graph_build(totals);
    struct json *json = &(struct json){.out = out};
    json_object(json, NULL);
    json_text(json, "sampler", profile_property(totals->profile, PROPERTY_SAMPLER));
    json_number(json, "lost", totals->tally->lost);
    json_real(json, "complete_stacks", totals->complete);
    json_number(json, "unsampled", totals->unsampled);
    json_text(json, "command", profile_property(totals->profile, PROPERTY_COMMAND));
    json_number(json, "duration", totals->duration);
    json_text(json, "event", totals->type.name);
    add_events(json, totals);
    add_tasks(json, totals, false);
    add_tasks(json, totals, true);
    if (totals->filters->by.count)
        group_report_add_json(json, totals);
    wait_report_add_json(json, totals);
    add_gaps(json, totals);
    add_notes(json, totals->profile);
    add_hook_costs(json, totals);
    add_functions(json, totals, &graph);
    if (with_graph) {
        call_graph_connect(&graph);
        add_edges(json, totals, &graph);
    }
    json_finish(json);
}
