#include "profile/labels.h"

#include "base/map.h"

#include <string.h>

static bool same_labels(const struct label_set *known, const struct sample_label *labels,
                        size_t count)
{
    for (size_t i = 0; i < count && known->count == count; i++) {
        const struct sample_label *label = &known->labels[i];
        if (label->key != labels[i].key || label->value != labels[i].value ||
            label->unit != labels[i].unit || label->is_number != labels[i].is_number)
            return false;
    }
    return known->count == count;
}

label_set_id profile_add_label_set(struct profile *profile, const struct sample_label *labels,
                                   size_t count)
{
    if (!count)
        return 0;
    AUTO_FREE struct sample_label *own = allocate(count, sizeof *own);
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        own[i] = (struct sample_label){
            profile_intern(profile, labels[i].key), profile_intern(profile, labels[i].value),
            profile_intern(profile, labels[i].unit), labels[i].is_number};
        hash = seeded_mix(seeded_mix(hash, (uintptr_t)own[i].key) + (uintptr_t)own[i].unit,
                          (uintptr_t)own[i].value);
    }
    hash_index_for_each (probe, &profile->label_set_index, hash)
        if (same_labels(&profile->label_sets.items[probe.row], own, count))
            return probe.row;
    label_set_id id = (label_set_id)profile->label_sets.count;
    struct label_set added = {arena_copy(&profile->arena, own, count * sizeof *own), count};
    hash_index_add(&profile->label_set_index, hash, id);
    vector_push(&profile->label_sets, added);
    return id;
}

void describe_label_value(struct buffer *text, const struct sample_label *label)
{
    buffer_printf(text, "%s%s%s", label->value, *label->unit ? " " : "", label->unit);
}

static int compare_keys(const void *left, const void *right)
{
    const struct label_key *a = left;
    const struct label_key *b = right;
    return a->value_count == b->value_count ? strcmp(a->name, b->name)
                                            : compare_u64(a->value_count, b->value_count);
}

label_key_list profile_label_keys(const struct profile *profile)
{
    CLEANUP(map_free) struct map positions = {0}; /* by the address of a key */
    CLEANUP(map_free) struct map seen = {0};      /* by the hash of a key and a value */
    label_key_list keys = {0};
    vector_for_each (set, &profile->label_sets)
        label_for_each (label, set) {
            uint32_t position = map_position(&positions, (uintptr_t)label->key);
            while (position >= keys.count)
                vector_push(&keys, (struct label_key){.name = label->key});
            uint64_t pair =
                seeded_mix(seeded_mix(0, (uintptr_t)label->key), (uintptr_t)label->value);
            keys.items[position].value_count += !map_insert(&seen, pair)->number++;
        }
    vector_sort(&keys, compare_keys);
    return keys;
}
