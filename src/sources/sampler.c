#include "sources/sampler.h"

#include "base/system.h"
#include "sources/events/perf_probe.h"
#include "sources/ptrace/wall_sampler.h"
#include "sources/target/program.h"

const struct sampler_kind *const sampler_kinds[SAMPLER_KIND_COUNT] = {
    &bpf_sampler,
    &signal_sampler,
    &perf_sampler,
    &ptrace_sampler,
};

static const struct sampler_kind *kind_named(const char *name)
{
    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++)
        if (strcmp(sampler_kinds[i]->name, name) == 0)
            return sampler_kinds[i];
    return NULL;
}

bool sampler_check_name(const char *name, struct error *error)
{
    if (strcmp(name, "auto") == 0 || kind_named(name))
        return true;
    CLEANUP(buffer_free) struct buffer names = {0};
    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++)
        buffer_printf(&names, ", %s", sampler_kinds[i]->name);
    fail_usage(error, NULL, "there is no sampler '%s'", name);
    return fail_remedy(error, "The samplers are: auto%s.", buffer_text(&names));
}

static struct sampler *open_kind(const struct sampler_kind *kind, const struct sampling *sampling,
                                 struct error *error)
{
    struct sampler *sampler = kind->open(sampling, error);
    bool sees_only_running = kind == &signal_sampler || kind == &perf_sampler;
    return sampler && sees_only_running && events_wall(sampling->events)
               ? wall_sampler_around(sampler, sampling, error)
               : sampler;
}

struct sampler *sampler_open_unasked(const struct sampler_kind *kind,
                                     const struct sampling *sampling, struct error *error)
{
    if (!kind->harm)
        return open_kind(kind, sampling, error);
    fail(error, NULL, "%s", kind->harm);
    fail_remedy(error, "If the program copes with that, pass --sampler %s.", kind->name);
    return NULL;
}

/*
 * Without BPF it is Python frames or kernel frames, and the second only where perf may see them.
 * For attaching, the other choice stops threads, so perf is kept wherever it loses no frames, and
 * no time that --wall would miss.
 */
static bool perf_gives_more(const struct sampling *sampling)
{
    const struct target *target = sampling->target;
    if (target->kind == TARGET_COMMAND)
        return perf_sees_kernel() && !command_may_run_python(sampling->command);
    return target->kind != TARGET_PROCESSES ||
           (!target_runs_python(target) && (!events_wall(sampling->events) || perf_sees_kernel()));
}

static void note_ptrace_refusal(const struct sampling *sampling, const struct error *refusal)
{
    AUTO_FREE char *note = format_string("The ptrace sampler would have Python frames, but %s. %s",
                                         refusal->cause, refusal->remedy);
    profile_add_property(sampling->profile, PROPERTY_NOTE, note);
}

/* Whether the command's file shows that the agent cannot enter it, while other samplers can. */
static bool shuts_agent_out(const struct sampling *sampling)
{
    if (sampling->target->kind != TARGET_COMMAND)
        return false;
    enum program_kind kind = program_kind_of(sampling->command[0]);
    return kind == PROGRAM_STATIC || kind == PROGRAM_FOREIGN;
}

static struct sampler *open_fallback(const struct sampling *sampling, struct error *error)
{
    enum target_kind target = sampling->target->kind;
    bool is_sealed = shuts_agent_out(sampling);
    const struct sampler_kind *other =
        target == TARGET_PROCESSES || is_sealed ? &ptrace_sampler : &signal_sampler;
    bool perf_first = is_sealed || perf_gives_more(sampling);
    struct error perf_refused;
    struct sampler *sampler = perf_first ? open_kind(&perf_sampler, sampling, &perf_refused) : NULL;
    struct error other_refused;
    if (!sampler)
        sampler = sampler_open_unasked(other, sampling, &other_refused);
    if (!sampler && !perf_first) {
        sampler = open_kind(&perf_sampler, sampling, &perf_refused);
        if (sampler && other == &ptrace_sampler && sampling->events->count == 1 &&
            event_is_clock(sampling->events->items))
            note_ptrace_refusal(sampling, &other_refused);
    }
    if (sampler)
        return sampler;
    *error = perf_refused;
    if (target == TARGET_COMMAND || target == TARGET_PROCESSES)
        fail_within(error, "%s, and for the other samplers", other_refused.cause);
    if (other->harm)
        fail_remedy(error, "%s %s", perf_refused.remedy, other_refused.remedy);
    if (is_sealed)
        fail_within(error, "%s is statically linked or for another architecture",
                    sampling->command[0]);
    return NULL;
}

struct sampler *sampler_open(const char *name, const struct sampling *sampling, struct error *error)
{
    const struct sampler_kind *chosen = kind_named(name);
    struct sampler *sampler = open_kind(chosen ? chosen : &bpf_sampler, sampling, error);
    if (sampler)
        sampler->was_named = chosen;
    if (sampler || (chosen && !(chosen == &signal_sampler && shuts_agent_out(sampling))))
        return sampler;
    struct error refusal = *error;
    sampler = open_fallback(sampling, error);
    if (sampler) {
        AUTO_FREE char *note = format_string("Using the %s sampler, which has no %s frames: %s. %s",
                                             sampler->kind->name, sampler->kind->missing_layer,
                                             refusal.cause, chosen ? "" : refusal.remedy);
        profile_add_property(sampling->profile, PROPERTY_NOTE, note);
    }
    return sampler;
}
