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
    struct renewal renewal = {
        old, {.source = old, .target = profile, .drops_source = true, .drops_modules = true}};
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

void profile_trim_properties(struct profile *profile, const char *key, size_t first, size_t last)
{
    size_t count = 0;
    property_for_each (property, profile, key)
        count++;
    size_t known = profile->properties.count;
    profile->properties.count = 0;
    hash_index_free(&profile->property_index);
    for (size_t i = 0, position = 0; i < known; i++) {
        struct property property = profile->properties.items[i];
        bool has_key = strcmp(property.key, key) == 0;
        if (!has_key || position < first || position + last >= count)
            profile_add_property(profile, property.key, property.value);
        position += has_key;
    }
}
