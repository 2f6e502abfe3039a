#include "analysis/labels/labeller.h"

#include "analysis/filter/view.h"
#include "base/hash.h"
#include "profile/labels.h"
#include "profile/package.h"

void labeller_free(struct labeller *labeller)
{
    buffer_free(&labeller->sink.text);
    vector_free(&labeller->labels);
    map_free(&labeller->value_counts);
    map_free(&labeller->values_seen);
}

static void add_label(struct value_sink *sink, const struct sample_label *label)
{
    struct labeller *labeller = CONTAINER_OF(sink, struct labeller, sink);
    struct sample_label kept = *label;
    kept.key = profile_intern(labeller->profile, label->key);
    kept.value = profile_intern(labeller->profile, label->value);
    vector_push(&labeller->labels, kept);
}

static bool has_few_values(struct labeller *labeller, const struct sample_label *label)
{
    uintptr_t key = (uintptr_t)profile_intern(labeller->profile, label->key);
    union map_value *count = map_insert(&labeller->value_counts, key);
    if (count->number > FEW_VALUES)
        return false;
    uintptr_t value = (uintptr_t)profile_intern(labeller->profile, label->value);
    count->number +=
        !map_insert(&labeller->values_seen, hash_mix(hash_mix(0, key), value))->number++;
    return true;
}

static function_id leaf_of_stack(const struct profile *profile, stack_id stack,
                                 bool in_python_package)
{
    for (; stack; stack = profile->stacks.items[stack].caller) {
        const struct frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
        function_id function =
            frame->location_count ? frame->locations[frame->location_count - 1].function : 0;
        const struct function *row = &profile->functions.items[function];
        if (in_python_package ? is_in_python_package(profile, row) : function_is_code(row))
            return function;
    }
    return 0;
}

label_set_id labeller_choose(struct labeller *labeller, const struct event *event,
                             const struct label_set *own)
{
    struct keyed_sample sample = {
        labeller->profile, event, own,
        .leaf = leaf_of_stack(labeller->profile, stack_of_event(event), false)};
    if (key_list_find(labeller->keys, "package"))
        sample.packaged = leaf_of_stack(labeller->profile, stack_of_event(event), true);
    labeller->sink.accept = add_label;
    labeller->labels.count = 0;
    label_for_each (label, own)
        if ((labeller->view_flags & VIEW_LABELS) ||
            ((labeller->view_flags & VIEW_FEW_LABELS) &&
             !key_list_find(labeller->keys, label->key) && has_few_values(labeller, label)))
            add_label(&labeller->sink, label);
    if (labeller->view_flags & VIEW_FIELDS)
        give_fields(&sample, &labeller->sink);
    size_t unasked = labeller->labels.count;
    vector_for_each (key, labeller->keys) {
        bool is_there = false;
        for (size_t i = 0; i < unasked; i++)
            is_there |= strcmp(labeller->labels.items[i].key, key->name) == 0;
        if (!is_there)
            key_give_values(key, &sample, &labeller->sink);
    }
    return profile_add_label_set(labeller->profile, labeller->labels.items, labeller->labels.count);
}
