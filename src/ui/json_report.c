#include "ui/report.h"

#include "base/system.h"
#include "base/text.h"
#include "profile/call_graph.h"
#include "profile/gap.h"
#include "profile/level.h"
#include "profile/task_costs.h"

#include <inttypes.h>

/* Adds the comma that a further member or item needs. */
static void separate(struct buffer *out, const char *first, const char *later)
{
    char last = out->bytes[out->size - 1];
    buffer_add_string(out, last == '{' || last == '[' ? first : later);
}

static void add_key(struct buffer *out, const char *key)
{
    separate(out, "", ", ");
    buffer_printf(out, "\"%s\": ", key);
}

/* NULL gives null. */
static void add_text(struct buffer *out, const char *key, const char *value)
{
    add_key(out, key);
    if (value)
        buffer_add_json(out, value);
    else
        buffer_add_string(out, "null");
}

static void add_number(struct buffer *out, const char *key, uint64_t value)
{
    add_key(out, key);
    buffer_printf(out, "%" PRIu64, value);
}

static void add_share(struct buffer *out, const char *key, double share)
{
    add_key(out, key);
    buffer_printf(out, "%.9g", share);
}

/* A negative id is unknown. */
static void add_task_id(struct buffer *out, const char *key, int32_t id)
{
    if (id < 0)
        add_text(out, key, NULL);
    else
        add_number(out, key, (uint64_t)id);
}

static void begin_list(struct buffer *out, const char *key)
{
    buffer_printf(out, ",\n \"%s\": [", key);
}

static void begin_row(struct buffer *out)
{
    separate(out, "\n  {", ",\n  {");
}

static void add_events(struct buffer *out, const struct totals *totals)
{
    begin_list(out, "events");
    for (type_id id = 0; id < totals->profile->types.count; id++) {
        const struct event_tally *event = tally_of_type(totals->tally, id);
        begin_row(out);
        add_text(out, "name", totals->profile->types.items[id].name);
        add_text(out, "unit", totals->profile->types.items[id].unit);
        add_number(out, "samples", event->samples);
        add_number(out, "total", event->weight);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');
}

static void add_functions(struct buffer *out, const struct totals *totals,
                          const struct call_graph *graph)
{
    const struct profile *profile = totals->profile;
    begin_list(out, "functions");
    vector_for_each (cost, &graph->functions) {
        const struct function *function = &profile->functions.items[cost->label.function];
        begin_row(out);
        add_text(out, "name", function->name);
        add_text(out, "module", base_name(function_origin(profile, function)));
        add_text(out, "kind", code_kind_name(function->kind));
        add_text(out, "file", cost->label.file);
        if (totals->filters->lines)
            add_number(out, "line", cost->label.line);
        add_number(out, "self", cost->self);
        add_number(out, "total", cost->total);
        if (totals->event->calls)
            add_number(out, "calls", cost->calls);
        if (cost->host)
            add_text(out, "inlined_into", profile->functions.items[cost->host].name);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');
}

static void add_edges(struct buffer *out, const struct totals *totals,
                      const struct call_graph *graph)
{
    begin_list(out, "graph");
    vector_for_each (edge, &graph->edges) {
        begin_row(out);
        add_number(out, "caller", edge->caller);
        add_number(out, "callee", edge->callee);
        add_number(out, "total", edge->weight);
        if (totals->event->calls)
            add_number(out, "calls", edge->calls);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');
}

static void add_tasks(struct buffer *out, const struct totals *totals, bool threads)
{
    CLEANUP(task_cost_list_free)
    task_cost_list costs = threads ? costs_by_thread(totals) : costs_by_process(totals);
    begin_list(out, threads ? "threads" : "processes");
    vector_for_each (cost, &costs) {
        begin_row(out);
        add_task_id(out, "pid", cost->pid);
        if (threads)
            add_task_id(out, "tid", cost->tid);
        add_text(out, "name", cost->name);
        add_number(out, "total", cost->total);
        add_number(out, "user", cost->total - cost->kernel);
        add_number(out, "kernel", cost->kernel);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');
}

static void add_gaps(struct buffer *out, const struct totals *totals)
{
    begin_list(out, "gaps");
    for (enum gap gap = 1; gap < GAP_COUNT; gap++) {
        if (totals->gap_shares[gap] <= 0)
            continue;
        begin_row(out);
        add_text(out, "name", gap_name(gap));
        add_share(out, "share", totals->gap_shares[gap]);
        add_text(out, "advice", gap_advice(gap));
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');
}

static void add_notes(struct buffer *out, const struct profile *profile)
{
    begin_list(out, "notes");
    vector_for_each (property, &profile->properties) {
        if (strcmp(property->key, PROPERTY_NOTE) != 0)
            continue;
        separate(out, "\n  ", ",\n  ");
        buffer_add_json(out, property->value);
    }
    buffer_add_byte(out, ']');
}

void report_json(struct buffer *out, const struct totals *totals, bool with_graph)
{
    CLEANUP(call_graph_free) struct call_graph graph = call_graph_build(totals);
    buffer_add_byte(out, '{');
    add_text(out, "sampler", profile_property(totals->profile, PROPERTY_SAMPLER));
    add_number(out, "lost", totals->tally->lost);
    add_share(out, "complete_stacks", totals->complete);
    add_text(out, "command", profile_property(totals->profile, PROPERTY_COMMAND));
    add_number(out, "duration", totals->duration);
    add_text(out, "event", totals->type.name);
    add_events(out, totals);
    add_tasks(out, totals, false);
    add_tasks(out, totals, true);
    add_gaps(out, totals);
    add_notes(out, totals->profile);
    add_functions(out, totals, &graph);
    if (with_graph)
        add_edges(out, totals, &graph);
    buffer_add_string(out, "}\n");
}
