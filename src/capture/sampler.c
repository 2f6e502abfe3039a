#include "capture/sampler.h"

#include "base/system.h"

/* The one with the fullest stacks comes first. */
static const struct sampler_kind *const kinds[] = {
    &bpf_sampler,
    &perf_sampler,
};

static const struct sampler_kind *kind_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kinds[i]->name, name) == 0)
            return kinds[i];
    return NULL;
}

bool sampler_check_name(const char *name, struct error *error)
{
    if (strcmp(name, "auto") == 0 || kind_named(name))
        return true;
    CLEANUP(buffer_free) struct buffer names = {0};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        buffer_printf(&names, ", %s", kinds[i]->name);
    fail_usage(error, NULL, "there is no sampler '%s'", name);
    return fail_remedy(error, "The samplers are: auto%s.", buffer_text(&names));
}

struct sampler *sampler_open(const char *name, const struct sampling *sampling, struct error *error)
{
    const struct sampler_kind *chosen = kind_named(name);
    struct sampler *sampler = (chosen ? chosen : kinds[0])->open(sampling, error);
    if (sampler || chosen)
        return sampler;
    struct error best_refused = *error;
    for (size_t i = 1; i < COUNT_OF(kinds) && !sampler; i++)
        sampler = kinds[i]->open(sampling, error);
    if (sampler) {
        AUTO_FREE char *note =
            format_string("Using the %s sampler, because %s. %s", sampler->kind->name,
                          best_refused.cause, best_refused.remedy);
        profile_add_property(sampling->profile, PROPERTY_NOTE, note);
    }
    return sampler;
}
