#include "analysis/costs/hook_costs.h"

#include "base/text.h"

#include <string.h>

/* The sums over the properties with one key. */
struct property_sums {
    size_t count;
    uint64_t numbers[3]; /* by their place in the value */
};

static struct property_sums sum_properties(const struct profile *profile, const char *key)
{
    struct property_sums sums = {0};
    vector_for_each (property, &profile->properties) {
        if (strcmp(property->key, key) != 0)
            continue;
        sums.count++;
        char *rest = (char *)property->value;
        for (size_t i = 0; i < COUNT_OF(sums.numbers); i++)
            sums.numbers[i] += strtoull(rest, &rest, 10);
    }
    return sums;
}

/* What the hooks of one kind of code have done in all the runs that state it. */
struct hook_work {
    uint64_t calls, time;
};

static struct hook_work work_of_kind(const struct profile *profile, enum code_kind kind)
{
    AUTO_FREE char *key = format_string(PROPERTY_HOOK_TIME "%s", code_kind_name(kind));
    struct property_sums sums = sum_properties(profile, key);
    return (struct hook_work){sums.numbers[1], sums.numbers[2]};
}

/* 0 if it was not measured. Merged recordings have each measured their own. */
static uint64_t cost_of_kind(const struct profile *profile, enum code_kind kind)
{
    AUTO_FREE char *key = format_string(PROPERTY_HOOK_COST "%s", code_kind_name(kind));
    struct property_sums costs = sum_properties(profile, key);
    return costs.count ? costs.numbers[0] / costs.count : 0;
}

hook_cost_list hook_costs(const struct totals *totals)
{
    const struct profile *profile = totals->profile;
    uint64_t calls[CODE_JIT + 1] = {0};
    vector_for_each (entry, &totals->event->entries)
        if (entry->measures.calls)
            calls[profile->frames.items[profile->stacks.items[entry->stack].frame].kind] +=
                entry->measures.calls;
    hook_cost_list costs = {0};
    for (enum code_kind kind = 0; kind < COUNT_OF(calls); kind++) {
        uint64_t cost = calls[kind] ? cost_of_kind(profile, kind) : 0;
        if (cost)
            vector_push(&costs, (struct hook_cost){kind, cost, calls[kind]});
    }
    return costs;
}

void hook_cost_list_free(hook_cost_list *costs)
{
    vector_free(costs);
}

bool hook_overhead(const struct totals *totals, struct hook_overhead *overhead)
{
    const struct profile *profile = totals->profile;
    struct hook_work work = {0};
    for (enum code_kind kind = 0; kind <= CODE_JIT; kind++) {
        struct hook_work part = work_of_kind(profile, kind);
        work.calls += part.calls;
        work.time += part.time;
    }
    struct property_sums cpu = sum_properties(profile, PROPERTY_TRACED_CPU);
    *overhead = (struct hook_overhead){min_u64(work.time, cpu.numbers[1]), cpu.numbers[1]};
    /* An input that is no recording has no start, but its calls are beyond those stated. */
    return overhead->cpu_time && cpu.count == sum_properties(profile, PROPERTY_START).count &&
           totals->event->measures.calls <= work.calls;
}

static void describe_overhead(struct buffer *text, const struct hook_overhead *overhead)
{
    buffer_add_string(text, " In the whole run they took about ");
    buffer_add_duration(text, overhead->hook_time);
    buffer_add_string(text, " of the program's ");
    buffer_add_duration(text, overhead->cpu_time);
    buffer_printf(text, " of CPU time (%.0f%%), or more where they miss the cache.",
                  percent_of(overhead->hook_time, overhead->cpu_time));
}

char *hook_costs_remark(const struct totals *totals)
{
    CLEANUP(hook_cost_list_free) hook_cost_list costs = hook_costs(totals);
    if (!costs.count)
        return NULL;
    struct buffer text = {0};
    uint64_t sum = 0;
    vector_for_each (cost, &costs) {
        buffer_add_string(&text, cost == costs.items ? "The hooks cost " : ", ");
        buffer_add_duration(&text, cost->per_call);
        enum layer layer =
            layer_of_function(&(struct function){.kind = cost->kind, .name = ""}, false);
        buffer_printf(&text, " per %s call", layer_style(layer)->name);
        sum += cost->per_call * cost->calls;
    }
    buffer_add_string(&text, ": about ");
    buffer_add_duration(&text, sum);
    buffer_add_string(&text, " for the calls shown. It is not taken off the times.");
    struct hook_overhead overhead;
    if (hook_overhead(totals, &overhead))
        describe_overhead(&text, &overhead);
    return buffer_text(&text);
}
