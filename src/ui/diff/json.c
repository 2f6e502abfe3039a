/* A comparison in JSON. Weights and counts are those of one run. */
#include "ui/diff/diff.h"

#include "analysis/comparison/gate.h"
#include "io/json.h"

static const char *const side_keys[SIDE_COUNT] = {"before", "after"};

static void add_json_side(struct json *json, const struct comparison *comparison, enum side side)
{
    const struct totals *totals = comparison->sides[side];
    json_object(json, side_keys[side]);
    json_text(json, "file", first_run_of(comparison, side)->name);
    json_text(json, "event", totals->type.name);
    json_text(json, "unit", totals->type.unit);
    json_number(json, "samples", mean_of(comparison, side, comparison->sums[side].samples));
    json_number(json, "total", comparison->fastest[side]);
    if (comparison->options.per[side])
        json_real(json, "per", comparison->options.per[side]);
    json_array(json, "runs");
    vector_for_each (run, comparison->runs) {
        if (run->side != side)
            continue;
        json_object(json, NULL);
        json_text(json, "file", run->name);
        json_number(json, "total", run->totals->event->measures.weight);
        json_end(json);
    }
    json_end(json);
    json_end(json);
}

static void add_json_change(struct json *json, struct change change, const struct amount *total)
{
    json_real(json, "change", change.growth);
    json_real(json, "noise", change.noise);
    json_text(json, "verdict", verdict_of(change, total));
}

static void add_json_texts(struct json *json, const char *key, const remark_list *texts)
{
    json_rows(json, key);
    vector_for_each (text, texts)
        json_text(json, NULL, *text);
    json_end(json);
}

static void add_json_function(struct json *json, const struct comparison *comparison,
                              const struct function_change *function)
{
    json_object(json, NULL);
    json_text(json, "name", function->caption->name);
    json_text(json, "module", function->function.module);
    json_text(json, "kind",
              function->caption->function ? code_kind_name(function->function.kind) : "process");
    if (comparison->sides[BEFORE]->filters->lines)
        json_number(json, "line", function->caption->line);
    const struct amounts *amounts = &function->amounts;
    add_json_change(json, function->self, &amounts->total);
    json_object(json, "total");
    add_json_change(json, function->total, &amounts->total);
    json_end(json);
    json_bool(json, "leads", function->explained != 0);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        json_object(json, side_keys[side]);
        json_number(json, "self", weight_in_run(comparison, side, amounts->self.weights[side]));
        json_number(json, "total", weight_in_run(comparison, side, amounts->total.weights[side]));
        if (comparison->has_calls)
            json_number(json, "calls", mean_of(comparison, side, amounts->calls[side]));
        json_end(json);
    }
    json_end(json);
}

void diff_write_json(const struct comparison *comparison, struct stream *stream)
{
    struct json *json = &(struct json){.out = &stream->pending};
    json_object(json, NULL);
    json_text(json, "compared", comparison->by_share ? "shares" : "amounts");
    add_json_side(json, comparison, BEFORE);
    add_json_side(json, comparison, AFTER);
    json_object(json, "overall");
    add_json_change(json, comparison->overall, &comparison->nodes[0].total);
    json_end(json);
    CLEANUP(remark_list_free) remark_list failures = gate_failures(comparison);
    add_json_texts(json, "regressions", &failures);
    add_json_texts(json, "notes", &comparison->remarks);
    json_rows(json, "functions");
    vector_for_each (function, &comparison->functions)
        add_json_function(json, comparison, function);
    json_end(json);
    json_finish(json);
}
