#include "sources/sampler.h"

#include "sources/events/perf_probe.h"
#include "sources/target/program.h"

const struct source_kind *const sampler_kinds[SAMPLER_KIND_COUNT] = {
    &bpf_sampler,
    &signal_sampler,
    &perf_sampler,
    &ptrace_sampler,
};

static const struct source_kind *kind_named(const char *name)
{
    for (size_t i = 0; i < SAMPLER_KIND_COUNT; i++)
        if (strcmp(sampler_kinds[i]->name, name) == 0)
            return sampler_kinds[i];
    return NULL;
}

const char *sampler_missing_layer(const struct source_kind *kind)
{
    if (kind == &bpf_sampler)
        return NULL;
    return kind->gives & GIVES_INTERPRETED_FRAMES ? "kernel" : "Python";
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

bool sampler_check_clock(const struct source_kind *kind, const struct source_request *request,
                         struct error *error)
{
    const struct chosen_event *event = request->events->items;
    return (request->events->count == 1 && event_is_clock(event) && !event->exclude_user) ||
           fail(error, "Use the bpf or the perf sampler for other events.",
                "the %s sampler records only " DEFAULT_EVENT, kind->name);
}

struct source *sampler_open_unasked(const struct source_kind *kind,
                                    const struct source_request *request, struct error *error)
{
    if (!kind->harm)
        return source_kind_open(kind, request, error);
    fail(error, NULL, "%s", kind->harm);
    fail_remedy(error, "If the program copes with that, pass --sampler %s.", kind->name);
    return NULL;
}

/*
 * Without BPF, a sampler has either Python frames or kernel frames, and perf has the latter only
 * where it may see the kernel. For attaching, the alternative is ptrace, which stops threads. So
 * perf is preferred there unless it would miss Python frames, or system time under --wall.
 */
static bool perf_gives_more(const struct source_request *request)
{
    const struct target *target = request->target;
    if (target->kind == TARGET_COMMAND)
        return perf_sees_kernel() && !command_may_run_interpreter(request->command);
    return target->kind != TARGET_PROCESSES ||
           (!target_runs_interpreter(target) &&
            (!events_wall(request->events) || perf_sees_kernel()));
}

/* Whether the command's file shows that the agent cannot enter it, while other samplers can. */
static bool shuts_agent_out(const struct source_request *request)
{
    if (request->target->kind != TARGET_COMMAND)
        return false;
    enum program_kind kind = program_kind_of(request->command[0]);
    return kind == PROGRAM_STATIC || kind == PROGRAM_FOREIGN;
}

static struct source *open_fallback(const struct source_request *request, struct error *error)
{
    enum target_kind target = request->target->kind;
    bool is_sealed = shuts_agent_out(request);
    const struct source_kind *other =
        target == TARGET_PROCESSES || is_sealed ? &ptrace_sampler : &signal_sampler;
    bool perf_first = is_sealed || perf_gives_more(request);
    struct error perf_refused;
    struct source *sampler =
        perf_first ? source_kind_open(&perf_sampler, request, &perf_refused) : NULL;
    struct error other_refused;
    if (!sampler)
        sampler = sampler_open_unasked(other, request, &other_refused);
    if (!sampler && !perf_first) {
        sampler = source_kind_open(&perf_sampler, request, &perf_refused);
        if (sampler && other == &ptrace_sampler && request->events->count == 1 &&
            event_is_clock(request->events->items))
            profile_add_note(request->profile,
                             "The ptrace sampler would have Python frames, but %s. %s",
                             other_refused.cause, other_refused.remedy);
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
                    request->command[0]);
    return NULL;
}

static struct source *open_chosen(const struct source_request *request, struct error *error)
{
    const struct source_kind *chosen = request->sampler ? kind_named(request->sampler) : NULL;
    struct source *sampler = source_kind_open(chosen ? chosen : &bpf_sampler, request, error);
    if (sampler || (chosen && !(chosen == &signal_sampler && shuts_agent_out(request))))
        return sampler;
    struct error refusal = *error;
    sampler = open_fallback(request, error);
    if (sampler)
        profile_add_note(request->profile, "Using the %s sampler, which has no %s frames: %s. %s",
                         sampler->kind->name, sampler_missing_layer(sampler->kind), refusal.cause,
                         chosen ? "" : refusal.remedy);
    return sampler;
}

/*
 * Opens as the sampler that the request names. Otherwise it takes the permitted one with the
 * fullest stacks, and notes what they lack.
 */
const struct source_kind chosen_sampler = {
    .gives = GIVES_SAMPLES | GIVES_CAPTURES | GIVES_PROCESSES,
    .open = open_chosen,
};
