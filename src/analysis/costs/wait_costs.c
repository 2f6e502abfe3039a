#include "analysis/costs/wait_costs.h"

#include "analysis/stack_memo.h"
#include "base/map.h"
#include "base/system.h"

/* Such as Event.wait or Monitor.Wait, which say no more than the kind of wait does. */
static bool is_standard_library(const struct profile *profile, const struct function *function)
{
    const char *module = profile->modules.items[function->module].name;
    switch (function->kind) {
    case CODE_PYTHON:
        return strstr(function->file, "/lib/python3") && !strstr(function->file, "-packages/");
    case CODE_DOTNET:
        return starts_with(function->name, "System.");
    default:
        return function->role != ROLE_ORDINARY || is_c_library(module) ||
               starts_with(function->name, "std::") || starts_with(function->name, "__") ||
               starts_with(module, "libcoreclr.") || starts_with(module, "libSystem.") ||
               strstr(profile->modules.items[function->module].path, "/lib-dynload/");
    }
}

struct search {
    struct stack_memo memo;
    const struct profile *profile;
};

/* The innermost function outside the standard library, or else the innermost of all. */
static function_id function_that_waits(struct stack_memo *memo, function_id chosen,
                                       level_list *levels)
{
    const struct profile *profile = CONTAINER_OF(memo, struct search, memo)->profile;
    vector_for_each (level, levels) {
        const struct function *function = &profile->functions.items[level->function];
        if (function->kind == CODE_KERNEL || function->synthetic)
            continue;
        if (!chosen || !is_standard_library(profile, function) ||
            is_standard_library(profile, &profile->functions.items[chosen]))
            chosen = level->function;
    }
    return chosen;
}

static int compare_sites(const void *left, const void *right)
{
    const struct wait_site *a = left;
    const struct wait_site *b = right;
    int order = compare_u64(b->weight, a->weight);
    return order
               ? order
               : compare_u64(key_of_pair(a->wait, a->function), key_of_pair(b->wait, b->function));
}

struct wait_costs wait_costs(const struct totals *totals)
{
    struct wait_costs costs = {0};
    CLEANUP(map_free) struct map weights = {0};
    struct search search = {{.extend = function_that_waits}, totals->profile};
    vector_for_each (entry, &totals->event->entries) {
        enum wait wait = wait_of_sample(totals->profile, entry->stack, entry->state);
        costs.by_wait[wait] += entry->measures.weight;
        if (!wait)
            continue;
        function_id function = stack_memo_find(&search.memo, search.profile, entry->stack).value;
        map_insert(&weights, key_of_pair(wait, function))->number += entry->measures.weight;
    }
    stack_memo_free(&search.memo);
    map_for_each (entry, &weights)
        vector_push(&costs.sites, (struct wait_site){(enum wait)(entry->key >> 32),
                                                     (function_id)entry->key, entry->value.number});
    vector_sort(&costs.sites, compare_sites);
    return costs;
}

void wait_costs_free(struct wait_costs *costs)
{
    vector_free(&costs->sites);
}
