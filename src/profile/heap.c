#include "profile/heap.h"

#include "profile/event.h"

#include <string.h>

/* Outputs show the first by default. */
static const struct event_type types[] = {
    {"peak_space", UNIT_BYTES, .attributes = TYPE_AT_PEAK},
    {"inuse_space", UNIT_BYTES, .attributes = TYPE_IN_USE},
    {"inuse_objects", UNIT_COUNT, .attributes = TYPE_IN_USE},
    {"alloc_space", UNIT_BYTES, .attributes = TYPE_ALLOCATED},
    {"alloc_objects", UNIT_COUNT, .attributes = TYPE_ALLOCATED},
    {"mapped_peak_space", UNIT_BYTES, .attributes = TYPE_AT_PEAK | TYPE_MAPPED},
    {"mapped_inuse_space", UNIT_BYTES, .attributes = TYPE_IN_USE | TYPE_MAPPED},
    {"mapped_alloc_space", UNIT_BYTES, .attributes = TYPE_ALLOCATED | TYPE_MAPPED},
};

void profile_add_memory_types(struct profile *profile, uint32_t attributes)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (!(types[i].attributes & ~attributes))
            profile_add_type(profile, &types[i]);
}

type_id memory_type(const struct profile *profile, enum pool pool, uint32_t figure,
                    const char *unit)
{
    vector_for_each (type, &profile->types)
        if (type->attributes & figure && pool_of_type(type) == pool &&
            strcmp(type->unit, unit) == 0)
            return (type_id)(type - profile->types.items);
    return TYPE_UNKNOWN;
}

uint32_t memory_attributes_by_name(const struct event_type *type)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(type->name, types[i].name) == 0 && strcmp(type->unit, types[i].unit) == 0)
            return types[i].attributes;
    return 0;
}
