#include "analysis/labels/groups.h"

#include "base/system.h"
#include "profile/labels.h"

void describe_values(struct buffer *text, const struct label_set *set, const char *key)
{
    size_t start = text->size;
    label_for_each (label, set)
        if (*label->value && strcmp(label->key, key) == 0) {
            buffer_add_string(text, text->size > start ? "," : "");
            describe_label_value(text, label);
        }
}

static int compare_values(const struct group *a, const struct group *b, size_t count)
{
    int order = 0;
    for (size_t i = 0; i < count && !order; i++)
        order = strverscmp(a->values[i], b->values[i]);
    return order;
}

static int compare_by_values(const void *left, const void *right, void *groups)
{
    return compare_values(left, right, ((struct groups *)groups)->key_count);
}

static int compare_by_weight(const void *left, const void *right, void *groups)
{
    const struct group *a = left;
    const struct group *b = right;
    return compare_u64(b->measures.weight, a->measures.weight) ?: compare_by_values(a, b, groups);
}

static void sort_groups(struct groups *groups, int (*compare)(const void *, const void *, void *))
{
    if (groups->all.count)
        qsort_r(groups->all.items, groups->all.count, sizeof(struct group), compare, groups);
}

static void group_free(struct group *group, size_t key_count)
{
    for (size_t i = 0; i < key_count; i++)
        free(group->values[i]);
    free((void *)group->values);
}

static struct group group_of_set(const key_list *keys, const struct label_set *set)
{
    struct group group = {.values = (char **)allocate(keys->count, sizeof *group.values)};
    for (size_t i = 0; i < keys->count; i++) {
        CLEANUP(buffer_free) struct buffer text = {0};
        describe_values(&text, set, keys->items[i].name);
        group.values[i] = copy_string(buffer_text(&text));
    }
    return group;
}

/* Different sets can read the same, as when one input has a number where another has text. */
static void merge_alike(struct groups *groups)
{
    sort_groups(groups, compare_by_values);
    struct group *kept = groups->all.items;
    size_t count = 0;
    vector_for_each (group, &groups->all) {
        if (count && compare_values(&kept[count - 1], group, groups->key_count) == 0) {
            measures_add(&kept[count - 1].measures, group->measures);
            group_free(group, groups->key_count);
        } else {
            kept[count++] = *group;
        }
    }
    groups->all.count = count;
}

struct groups groups_of(const struct totals *totals)
{
    const key_list *keys = &totals->filters->by;
    struct groups groups = {.key_count = keys->count};
    const struct profile *profile = totals->profile;
    AUTO_FREE struct measures *sums = allocate(profile->label_sets.count, sizeof *sums);
    vector_for_each (entry, &totals->event->entries)
        measures_add(&sums[entry->labels], entry->measures);
    for (label_set_id id = 0; id < profile->label_sets.count; id++) {
        if (!sums[id].weight && !sums[id].samples && !sums[id].calls)
            continue;
        vector_push(&groups.all, group_of_set(keys, &profile->label_sets.items[id]));
        vector_last(&groups.all)->measures = sums[id];
    }
    merge_alike(&groups);
    sort_groups(&groups, compare_by_weight);
    return groups;
}

void groups_free(struct groups *groups)
{
    vector_for_each (group, &groups->all)
        group_free(group, groups->key_count);
    vector_free(&groups->all);
}

void group_framer_free(struct group_framer *framer)
{
    map_free(&framer->roots);
    map_free(&framer->stacks);
    vector_free(&framer->pending);
}

static stack_id root_of_group(const struct group_framer *framer, label_set_id labels)
{
    struct profile *profile = framer->profile;
    stack_id root = 0;
    vector_for_each (key, framer->keys) {
        CLEANUP(buffer_free) struct buffer values = {0};
        describe_values(&values, &profile->label_sets.items[labels], key->name);
        AUTO_FREE char *name = values.size
                                   ? format_string("[%s=%s]", key->name, buffer_text(&values))
                                   : format_string("[no %s]", key->name);
        struct function function = {.name = name, .synthetic = SYNTHETIC_GROUP};
        root = profile_add_stack(profile, root, profile_add_bare_frame(profile, &function));
    }
    return root;
}

stack_id stack_in_group(struct group_framer *framer, label_set_id labels, stack_id stack)
{
    struct profile *profile = framer->profile;
    union map_value *known_root = map_insert(&framer->roots, labels);
    if (!known_root->number)
        known_root->number = root_of_group(framer, labels);
    stack_id root = (stack_id)known_root->number;
    const union map_value *known = NULL;
    for (; stack && !(known = map_find(&framer->stacks, key_of_pair(root, stack)));
         stack = profile->stacks.items[stack].caller)
        vector_push(&framer->pending, stack);
    stack_id result = known ? (stack_id)known->number : root;
    while (framer->pending.count) {
        stack = framer->pending.items[--framer->pending.count];
        result = profile_add_stack(profile, result, profile->stacks.items[stack].frame);
        map_insert(&framer->stacks, key_of_pair(root, stack))->number = result;
    }
    return result;
}

void tally_in_groups(struct group_framer *framer, const struct tally *tally, struct tally *framed)
{
    struct error cannot_overflow;
    framed->lost = tally->lost;
    for (type_id type = 0; type < tally->events.count; type++)
        vector_for_each (entry, &tally->events.items[type].entries) {
            struct tally_entry copy = *entry;
            copy.stack = stack_in_group(framer, entry->labels, entry->stack);
            copy.labels = 0;
            tally_add(framed, type, &copy, &cannot_overflow);
        }
}
