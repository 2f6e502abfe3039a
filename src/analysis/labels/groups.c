#include "analysis/labels/groups.h"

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

struct grouping {
    const key_list *keys;
    struct string_pool texts;
    struct map text_of_set;
};

/*
 * The key is the address of a text with all the values. So sets that read the same are one group,
 * as when one input has a number where another has text.
 */
static uint64_t key_of_group(const struct profile *profile, const struct tally_entry *entry,
                             void *context)
{
    struct grouping *grouping = context;
    if (!entry->measures.weight && !entry->measures.samples && !entry->measures.calls)
        return LEFT_OUT;
    union map_value *known = map_insert(&grouping->text_of_set, entry->labels);
    if (!known->number) {
        CLEANUP(buffer_free) struct buffer text = {0};
        vector_for_each (key, grouping->keys) {
            describe_values(&text, &profile->label_sets.items[entry->labels], key->name);
            /* The position says where a value ends, even if it holds the separator. */
            buffer_printf(&text, "\1%zu\1", text.size);
        }
        known->number = (uintptr_t)string_pool_intern(&grouping->texts, buffer_text(&text));
    }
    return known->number;
}

static int compare_groups(const void *left, const void *right)
{
    const struct subtotal *a = left;
    const struct subtotal *b = right;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const char *texts[] = {(const char *)(uintptr_t)a->key, (const char *)(uintptr_t)b->key};
    return compare_u64(b->measures.weight, a->measures.weight) ?: strverscmp(texts[0], texts[1]);
}

subtotal_list subtotals_by_group(const struct totals *totals)
{
    struct grouping grouping = {.keys = &totals->filters->by};
    subtotal_list groups = subtotals_by(totals, key_of_group, &grouping);
    vector_sort(&groups, compare_groups);
    string_pool_free(&grouping.texts);
    map_free(&grouping.text_of_set);
    return groups;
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
