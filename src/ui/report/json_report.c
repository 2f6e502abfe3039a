#include "ui/report/report.h"

#include "analysis/costs/call_graph.h"
#include "analysis/costs/hook_costs.h"
#include "analysis/costs/own_costs.h"
#include "analysis/heap/balance.h"
#include "analysis/labels/groups.h"
#include "base/system.h"
#include "io/json.h"
#include "profile/level.h"
#include "profile/package.h"
#include "profile/wait.h"

/* A negative id is unknown. */
static void add_task_id(struct json *json, const char *key, int32_t id)
{
    if (id < 0)
        json_text(json, key, NULL);
    else
        json_number(json, key, (uint64_t)id);
}

static void add_measures(struct json *json, struct measures measures, bool with_calls)
{
    json_number(json, "samples", measures.samples);
    json_number(json, "total", measures.weight);
    if (with_calls)
        json_number(json, "calls", measures.calls);
}

static void add_events(struct json *json, const struct totals *totals)
{
    json_rows(json, "events");
    for (type_id id = 0; id < totals->profile->types.count; id++) {
        const struct event_tally *event = tally_of_type(totals->tally, id);
        json_object(json, NULL);
        json_text(json, "name", totals->profile->types.items[id].name);
        json_text(json, "unit", totals->profile->types.items[id].unit);
        add_measures(json, event->measures, event->measures.calls);
        if (totals->profile->types.items[id].attributes & TYPE_OF_MEMORY && totals->tally->heap)
            json_number(json, "margin", margin_of(totals, id));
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
        if (cost->times.timed_calls) {
            json_number(json, "timed_calls", cost->times.timed_calls);
            json_number(json, "median", cost->times.median);
            json_number(json, "p99", cost->times.p99);
            json_number(json, "maximum", cost->times.maximum);
        }
        if (cost->host)
            json_text(json, "inlined_into", profile->functions.items[cost->host].name);
        json_end(json);
    }
    json_end(json);
}

static void add_own_lines(struct json *json, const struct cost_tree *tree)
{
    const struct profile *profile = tree->profile;
    CLEANUP(own_costs_free) struct own_costs costs = own_costs_of(tree);
    json_rows(json, "own_lines");
    vector_for_each (cost, &costs.functions) {
        const struct function *function = &profile->functions.items[cost->function];
        vector_for_each (line, &cost->lines) {
            json_object(json, NULL);
            json_text(json, "name", function->name);
            json_text(json, "file", *line->place.file ? line->place.file : function->file);
            json_number(json, "line", line->place.line);
            json_number(json, "own", line->own);
            json_number(json, "total", line->sum.cost.total);
            json_text(json, "callee",
                      line->callee ? profile->functions.items[line->callee].name : NULL);
            json_end(json);
        }
    }
    json_end(json);
}

static void add_edges(struct json *json, const struct totals *totals,
                      const struct call_graph *graph)
{
    json_rows(json, "graph");
    vector_for_each (edge, &graph->edges) {
        if (edge->is_indirect)
            continue;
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
    AUTO_FREE subtotal_list rows = subtotals_by_task(totals, threads);
    json_rows(json, threads ? "threads" : "processes");
    vector_for_each (row, &rows) {
        const struct thread *thread = &totals->profile->threads.items[row->example->thread];
        const struct process *process = &totals->profile->processes.items[thread->process];
        json_object(json, NULL);
        add_task_id(json, "pid", process->pid);
        if (threads)
            add_task_id(json, "tid", thread->tid);
        json_text(json, "name", threads ? thread->name : process->name);
        json_number(json, "total", row->measures.weight);
        json_number(json, "user", row->measures.weight - row->kernel - row->waiting);
        json_number(json, "kernel", row->kernel);
        if (totals->by_layer[LAYER_WAITING] || row->waiting)
            json_number(json, "waiting", row->waiting);
        json_end(json);
    }
    json_end(json);
}

static void add_groups(struct json *json, const struct totals *totals, struct row_choice choice)
{
    AUTO_FREE subtotal_list rows = subtotals_by_group(totals);
    rows.count = rows_shown(choice, rows.count);
    json_rows(json, "groups");
    vector_for_each (row, &rows) {
        json_object(json, NULL);
        json_object(json, "by");
        vector_for_each (key, &totals->filters->by) {
            CLEANUP(buffer_free) struct buffer values = {0};
            describe_values(&values, &totals->profile->label_sets.items[row->example->labels],
                            key->name);
            json_text(json, key->name, values.size ? buffer_text(&values) : NULL);
        }
        json_end(json);
        add_measures(json, row->measures, totals->event->measures.calls);
        json_end(json);
    }
    json_end(json);
}

static void add_waits(struct json *json, const struct totals *totals)
{
    AUTO_FREE subtotal_list rows = subtotals_by_wait(totals);
    if (!rows.count)
        return;
    json_rows(json, "states");
    for (enum wait wait = 0; wait < WAIT_COUNT; wait++) {
        json_object(json, NULL);
        json_text(json, "state", wait_names[wait].keyword);
        json_number(json, "total", totals->by_wait[wait]);
        json_end(json);
    }
    json_end(json);
    json_rows(json, "waits");
    vector_for_each (row, &rows) {
        function_id id = (function_id)row->key;
        const struct function *function = &totals->profile->functions.items[id];
        json_object(json, NULL);
        json_text(json, "state", wait_names[(enum wait)(row->key >> 32)].keyword);
        json_text(json, "name", id ? function->name : NULL);
        json_text(json, "module",
                  id ? base_name(function_origin(totals->profile, function)) : NULL);
        json_number(json, "total", row->measures.weight);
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
        json_text(json, "name", gap_texts[gap].name);
        json_real(json, "share", totals->gap_shares[gap]);
        json_text(json, "advice", gap_texts[gap].advice);
        json_end(json);
    }
    json_end(json);
}

static void add_notes(struct json *json, const struct profile *profile)
{
    json_rows(json, "notes");
    property_for_each (property, profile, PROPERTY_NOTE)
        json_text(json, NULL, property->value);
    json_end(json);
}

static void add_hook_costs(struct json *json, const struct totals *totals)
{
    struct hook_costs costs = hook_costs(totals);
    if (!costs.of_calls_shown)
        return;
    json_rows(json, "hooks");
    for (enum code_kind kind = 0; kind < COUNT_OF(costs.calls); kind++) {
        if (!costs.per_call[kind])
            continue;
        json_object(json, NULL);
        json_text(json, "kind", code_kind_name(kind));
        json_number(json, "cost", costs.per_call[kind]);
        json_number(json, "calls", costs.calls[kind]);
        json_end(json);
    }
    json_end(json);
    if (costs.cpu_time) {
        json_number(json, "hook_time", costs.hook_time);
        json_number(json, "traced_cpu_time", costs.cpu_time);
    }
}

static void add_memory(struct json *json, const struct totals *totals)
{
    const struct heap_summary *summary = totals->tally->heap;
    if (!summary || !summary->has_deaths)
        return;
    struct balance balance = balance_of(totals);
    json_object(json, "memory");
    json_number(json, "peak_time", summary->peak_times[POOL_HEAP]);
    json_object(json, "resident");
    json_number(json, "time", balance.time);
    json_number(json, "total", balance.resident);
    json_number(json, "heap", balance.heap);
    json_number(json, "mapped", balance.mapped);
    json_number(json, "shared", balance.shared);
    json_number(json, "unexplained", balance.unexplained);
    json_end(json);
    json_end(json);
}

void report_json(struct buffer *out, const struct totals *totals, bool with_graph,
                 struct row_choice rows)
{
    CLEANUP(call_graph_free) struct call_graph graph = call_graph_build(totals);
    sort_functions(&graph, rows.order);
    graph.functions.count = rows_shown(rows, graph.functions.count);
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
        add_groups(json, totals, rows);
    add_waits(json, totals);
    add_gaps(json, totals);
    add_notes(json, totals->profile);
    add_hook_costs(json, totals);
    if (profile_has_python(totals->profile))
        add_own_lines(json, &graph.tree);
    add_memory(json, totals);
    add_functions(json, totals, &graph);
    if (with_graph) {
        call_graph_connect(&graph);
        add_edges(json, totals, &graph);
    }
    json_finish(json);
}
