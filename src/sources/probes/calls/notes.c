#include "sources/probes/calls/notes.h"

#include "base/system.h"
#include "base/text.h"

#include <stdio.h>

enum {
    NAMES_SHOWN = 3,
    /* Without uprobe links, the kernel takes about 70 ms to remove each probe. */
    SLOW_PROBES_MAX = 400,
};

#define plan_for_each(plan, placement)                                                             \
    vector_for_each (file_, &(placement)->files)                                                   \
        for (const struct call_plan *plan = (*file_)->plan; plan; (plan) = NULL)

size_t count_probed_functions(const struct placement *placement)
{
    size_t count = 0;
    plan_for_each(plan, placement) count += plan->functions.count;
    return count;
}

/* "a, b, c and 2 more". The caller frees it. */
static char *list_names(const text_list *names)
{
    struct buffer text = {0};
    for (size_t i = 0; i < min_u64(names->count, NAMES_SHOWN); i++)
        buffer_printf(&text, "%s%s", i ? ", " : "", names->items[i]);
    if (names->count > NAMES_SHOWN)
        buffer_printf(&text, " and %zu more", names->count - NAMES_SHOWN);
    return buffer_text(&text);
}

static bool explain_resolvers(const struct call_planner *planner, struct error *error)
{
    AUTO_FREE char *names = list_names(&planner->resolvers);
    fail(error, NULL, "the code of %s is chosen when its library loads, and has other names",
         names);
    return fail_remedy(error, "With the library's debug file, give those, as in --only '__%s_*'.",
                       planner->resolvers.items[0] + strspn(planner->resolvers.items[0], "_"));
}

static bool explain_refusal(const struct call_planner *planner, struct error *error)
{
    AUTO_FREE char *names = list_names(&planner->refused);
    return fail(error, "Trace a caller instead.",
                "the first instruction of %s cannot take a probe safely", names);
}

static bool explain_absence(const struct call_planner *planner, struct error *error)
{
    if (planner->resolvers.count)
        return explain_resolvers(planner, error);
    if (planner->refused.count)
        return explain_refusal(planner, error);
    return fail(error,
                "A pattern has to match the whole name of a function or its file, as in 'parse_*'. "
                "A function that was always inlined has no code of its own, and a stripped program "
                "needs its debug file. Python's functions are counted only by `stackwell trace -- "
                "COMMAND`.",
                "no native function of the target matches --only '%s'%s",
                planner->patterns->items[0],
                planner->patterns->count > 1 ? " or the other patterns" : "");
}

bool check_plans(const struct placement *placement, const struct call_planner *planner,
                 bool may_come_later, struct error *error)
{
    size_t count = count_probed_functions(placement);
    if (planner->left_out)
        return fail(error, "Choose fewer, or sample the program with `stackwell record`.",
                    "--only matches %s functions, and at most %s can have probes",
                    count_text(count + planner->left_out).text, count_text(count).text);
    size_t probes = 0;
    vector_for_each (file, &placement->files)
        probes += (*file)->sites.count + (*file)->provisional.count;
    if (probes > SLOW_PROBES_MAX && !placement->uprobes.handles.features.uprobe_links)
        return fail(error, "Choose fewer functions. From Linux 6.10 on, there can be more.",
                    "--only needs %s probes, and this kernel is too slow to remove more than %d",
                    count_text(probes).text, SLOW_PROBES_MAX);
    return count || (may_come_later && !planner->resolvers.count && !planner->refused.count) ||
           explain_absence(planner, error);
}

void print_start(const struct placement *placement, const struct probe_costs *costs)
{
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    plan_for_each(plan, placement)
    {
        vector_for_each (function, &plan->functions) {
            uint64_t cost = function->is_stepped ? costs->stepped : costs->emulated;
            cost += function->returns.count
                        ? probe_cost(costs, function->returns.items->cookie.flags)
                        : costs->emulated;
            least = min_u64(least, cost);
            most = max_u64(most, cost);
        }
    }
    fprintf(stderr, "stackwell: counting the calls of %s; each costs %s %s\n",
            number_of(count_probed_functions(placement), "function").text,
            least < most ? "up to" : "about", duration_text(most).text);
}

void print_slowdown(double share, double hits_per_second)
{
    fprintf(stderr,
            "stackwell: warning: these probes fire %s times a second, which takes %.0f%% of a CPU "
            "from the target. Choose functions that are called less often, or sample it with "
            "`stackwell record`.\n",
            count_text((uint64_t)hits_per_second).text, 100 * share);
}

static void note_functions(struct profile *profile, text_list *names, const char *before,
                           const char *after)
{
    AUTO_FREE char *list = list_names(names);
    if (names->count)
        profile_add_note(profile, "%s %s%s", before, list, after);
    vector_free(names);
}

static void note_times(const struct prober *prober, const struct probe_totals *totals)
{
    struct profile *profile = prober->request->profile;
    text_list stepped = {0};
    text_list unended = {0};
    uint64_t calls = 0;
    uint64_t unended_calls = 0;
    plan_for_each(plan, &prober->placement)
    {
        vector_for_each (function, &plan->functions) {
            calls += function->calls;
            unended_calls += function->unended;
            if (function->calls && function->is_stepped)
                vector_push(&stepped, function->name);
            if (function->unended)
                vector_push(&unended, function->name);
        }
    }
    if (calls) {
        profile_add_number(profile, PROPERTY_HOOK_COST "native", totals->time / calls);
        profile_add_note(profile, "Up to %s of each call's time is that of its own probes.",
                         duration_text(totals->costs.emulated).text);
    }
    AUTO_FREE char *more =
        format_string(" it is %s, since the kernel has to single-step its start.",
                      duration_text(totals->costs.stepped).text);
    note_functions(profile, &stepped, "For", more);
    AUTO_FREE char *number =
        format_string("No end was seen for %s of", number_of(unended_calls, "call").text);
    note_functions(profile, &unended, number,
                   ". Such a call is counted, but has no time of its own. It was still running, or "
                   "was left by longjmp, a panic or an exit, or by a jump before its caller had a "
                   "probe.");
}

static void note_omissions(const struct prober *prober, const struct call_planner *planner)
{
    struct profile *profile = prober->request->profile;
    text_list inlined = {0};
    plan_for_each(plan, &prober->placement)
        code_file_list_inlined(plan->file->code, &plan->found, &inlined);
    note_functions(profile, &inlined, "The compiler has also inlined",
                   ". Probes count only the calls that it has left.");
    struct error error;
    if (!count_probed_functions(&prober->placement)) {
        explain_absence(planner, &error);
        prober_note(prober, &error);
        return;
    }
    if (planner->resolvers.count && !explain_resolvers(planner, &error))
        prober_note(prober, &error);
    if (planner->refused.count && !explain_refusal(planner, &error))
        prober_note(prober, &error);
    if (planner->left_out)
        profile_add_note(profile, "%s more in new libraries matched, for which there was no room.",
                         number_of(planner->left_out, "function").text);
}

void add_probe_notes(const struct prober *prober, const struct call_planner *planner,
                     const struct probe_totals *totals)
{
    struct profile *profile = prober->request->profile;
    note_times(prober, totals);
    note_omissions(prober, planner);
    placement_add_notes(&prober->placement, "calls");
    if (totals->unrecorded)
        profile_add_note(profile,
                         "%s came faster than they could be read. They are counted, but without "
                         "their callers and times. Trace fewer functions with --only.",
                         number_of(totals->unrecorded, "call").text);
    if (totals->has_switched_stacks)
        profile_add_note(profile,
                         "Threads switched stacks, as with fibers and goroutines, and a timeline "
                         "mixes those. Without --timeline, each call has its own time.");
}
