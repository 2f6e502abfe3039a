#include "analysis/costs/hook_costs.h"

#include "base/text.h"

/* The sums over the properties with one key. */
struct property_sums {
    size_t count;
    uint64_t numbers[3]; /* by their place in the value */
};

static struct property_sums sum_properties(const struct profile *profile, const char *prefix,
                                           const char *suffix)
{
    AUTO_FREE char *key = format_string("%s%s", prefix, suffix);
    struct property_sums sums = {0};
    property_for_each (property, profile, key) {
        sums.count++;
        char *rest = (char *)property->value;
        for (size_t i = 0; i < COUNT_OF(sums.numbers); i++)
            sums.numbers[i] += strtoull(rest, &rest, 10);
    }
    return sums;
}

struct hook_costs hook_costs(const struct totals *totals)
{
    const struct profile *profile = totals->profile;
    struct hook_costs costs = {0};
    if (!totals->event->measures.calls)
        return costs;
    vector_for_each (entry, &totals->event->entries)
        costs.calls[profile->frames.items[profile->stacks.items[entry->stack].frame].kind] +=
            entry->measures.calls;
    uint64_t stated_calls = 0;
    uint64_t stated_time = 0;
    for (enum code_kind kind = 0; kind < COUNT_OF(costs.calls); kind++) {
        /* Merged recordings have each measured their own. */
        struct property_sums cost =
            sum_properties(profile, PROPERTY_HOOK_COST, code_kind_name(kind));
        costs.per_call[kind] = cost.count && costs.calls[kind] ? cost.numbers[0] / cost.count : 0;
        costs.of_calls_shown += costs.per_call[kind] * costs.calls[kind];
        struct property_sums work =
            sum_properties(profile, PROPERTY_HOOK_TIME, code_kind_name(kind));
        stated_calls += work.numbers[1];
        stated_time += work.numbers[2];
    }
    struct property_sums cpu = sum_properties(profile, PROPERTY_TRACED_CPU, "");
    /* An input that is no recording has no start, but its calls are beyond those stated. */
    if (cpu.count == sum_properties(profile, PROPERTY_START, "").count &&
        totals->event->measures.calls <= stated_calls)
        costs.cpu_time = cpu.numbers[1];
    costs.hook_time = min_u64(stated_time, costs.cpu_time);
    return costs;
}

char *hook_costs_remark(const struct totals *totals)
{
    struct hook_costs costs = hook_costs(totals);
    if (!costs.of_calls_shown)
        return NULL;
    struct buffer text = {0};
    const char *source = profile_property(totals->profile, PROPERTY_SAMPLER);
    const char *start =
        source && strcmp(source, PROBES_NAME) == 0 ? "The probes cost " : "The hooks cost ";
    for (enum code_kind kind = 0; kind < COUNT_OF(costs.calls); kind++) {
        if (!costs.per_call[kind])
            continue;
        enum layer layer = layer_of_function(&(struct function){.kind = kind}, false);
        buffer_printf(&text, "%s%s per %s call", text.size ? ", " : start,
                      duration_text(costs.per_call[kind]).text, layer_style(layer)->name);
    }
    buffer_printf(&text, ": about %s for the calls shown. It is not taken off the times.",
                  duration_text(costs.of_calls_shown).text);
    if (costs.cpu_time)
        buffer_printf(&text,
                      " In the whole run they took about %s of the program's %s of CPU time "
                      "(%.0f%%), or more where they miss the cache.",
                      duration_text(costs.hook_time).text, duration_text(costs.cpu_time).text,
                      percent_of(costs.hook_time, costs.cpu_time));
    return buffer_text(&text);
}
