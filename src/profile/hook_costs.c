#include "profile/hook_costs.h"

#include "base/text.h"

hook_cost_list hook_costs(const struct totals *totals)
{
    const struct profile *profile = totals->profile;
    uint64_t calls[CODE_JIT + 1] = {0};
    vector_for_each (entry, &totals->event->entries)
        if (entry->calls)
            calls[profile->frames.items[profile->stacks.items[entry->stack].frame].kind] +=
                entry->calls;
    hook_cost_list costs = {0};
    for (enum code_kind kind = 0; kind < COUNT_OF(calls); kind++) {
        AUTO_FREE char *key = format_string(PROPERTY_HOOK_COST "%s", code_kind_name(kind));
        const char *cost = profile_property(profile, key);
        if (cost && calls[kind])
            vector_push(&costs, (struct hook_cost){kind, strtoull(cost, NULL, 10), calls[kind]});
    }
    return costs;
}

void hook_cost_list_free(hook_cost_list *costs)
{
    vector_free(costs);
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
    uint64_t whole = totals->event->weight;
    if (totals_are_traced(totals))
        buffer_printf(&text, " (%.0f%%)", percent_of(min_u64(sum, whole), whole));
    buffer_add_string(&text, " for the calls shown. It is not taken off the times.");
    return buffer_text(&text);
}
