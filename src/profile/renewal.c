#include "profile/renewal.h"

size_t profile_definition_count(const struct profile *profile)
{
    return profile->processes.count + profile->threads.count + profile->modules.count +
           profile->functions.count + profile->frames.count + profile->stacks.count +
           profile->label_sets.count;
}

struct renewal profile_renew(struct profile *profile)
{
    struct profile *old = profile_new();
    struct profile empty = *old;
    *old = *profile;
    *profile = empty;
    profile->generation = old->generation + 1;
    profile_name_remaining_frames(old);
    struct renewal renewal = {old, {.source = old, .target = profile, .drops_modules = true}};
    import_header(&renewal.importer);
    return renewal;
}

void renewal_free(struct renewal *renewal)
{
    importer_free(&renewal->importer);
    profile_free(renewal->old);
}

void renewal_keep_stack(struct renewal *renewal, stack_id *stack)
{
    *stack = import_stack(&renewal->importer, *stack);
}
