#include "profile/renewal.h"

#include "profile/importer.h"

size_t profile_definition_count(const struct profile *profile)
{
    return profile->processes.count + profile->threads.count + profile->modules.count +
           profile->functions.count + profile->frames.count + profile->stacks.count +
           profile->label_sets.count;
}

struct profile *profile_renew(struct profile *profile)
{
    struct profile *old = profile_new();
    struct profile empty = *old;
    *old = *profile;
    *profile = empty;
    profile->generation = old->generation + 1;
    CLEANUP(importer_free) struct importer importer = {.source = old, .target = profile};
    import_header(&importer);
    return old;
}
