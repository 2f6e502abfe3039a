#include "capture/sampler.h"

#include "base/system.h"
#include "capture/perf_ring.h"
#include "capture/program.h"

const struct sampler_kind *const sampler_kinds[SAMPLER_KIND_COUNT] = {
    &bpf_sampler,
    &signal_sampler,
    &perf_sampler,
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

/* Without BPF it is Python frames or kernel frames, and the second only where perf may see them. */
static bool perf_gives_more(const struct sampling *sampling)
{
    if (sampling->target->kind != TARGET_COMMAND)
        return true;
    struct perf_event_attr attributes = perf_common_attributes();
    attributes.exclude_kernel = false;
    AUTO_CLOSE int descriptor = perf_open(&attributes, 0, -1, 0);
    return descriptor >= 0 && !command_may_run_python(sampling->command);
}

static struct sampler *open_fallback(const struct sampling *sampling, struct error *error)
{
    bool perf_first = perf_gives_more(sampling);
    struct error perf_refused;
    struct sampler *sampler = perf_first ? perf_sampler.open(sampling, &perf_refused) : NULL;
    struct error signal_refused;
    if (!sampler)
        sampler = signal_sampler.open(sampling, &signal_refused);
    if (!sampler && !perf_first)
        sampler = perf_sampler.open(sampling, &perf_refused);
    if (sampler)
        return sampler;
    *error = perf_refused;
    if (sampling->target->kind == TARGET_COMMAND)
        fail_within(error, "%s, and for the other samplers", signal_refused.cause);
    return NULL;
}

struct sampler *sampler_open(const char *name, const struct sampling *sampling, struct error *error)
{
    const struct sampler_kind *chosen = kind_named(name);
    struct sampler *sampler = (chosen ? chosen : &bpf_sampler)->open(sampling, error);
    if (sampler || chosen)
        return sampler;
    struct error bpf_refused = *error;
    sampler = open_fallback(sampling, error);
    if (sampler) {
        AUTO_FREE char *note = format_string("Using the %s sampler, which has no %s frames: %s. %s",
                                             sampler->kind->name, sampler->kind->missing_layer,
                                             bpf_refused.cause, bpf_refused.remedy);
        profile_add_property(sampling->profile, PROPERTY_NOTE, note);
    }
    return sampler;
}
