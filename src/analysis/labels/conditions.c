#include "analysis/labels/conditions.h"

#include "base/system.h"
#include "profile/labels.h"

#include <fnmatch.h>

enum {
    VALUES_REMEMBERED = 20
};

void condition_tester_free(struct condition_tester *tester)
{
    vector_for_each (history, &tester->histories)
        string_pool_free(&history->values);
    vector_free(&tester->histories);
    buffer_free(&tester->sink.text);
}

/* "[kernel]" matches itself, though it reads as a glob. A missing value matches only "". */
static bool matches(const struct condition_tester *tester, const char *value)
{
    vector_for_each (condition, &tester->keys->items[tester->key].conditions) {
        const char *glob = strchr(*condition, '=') + 1;
        if (strcmp(glob, value) == 0 || (*value && fnmatch(glob, value, 0) == 0))
            return true;
    }
    return false;
}

static void test_value(struct value_sink *sink, const struct sample_label *label)
{
    struct condition_tester *tester = CONTAINER_OF(sink, struct condition_tester, sink);
    const struct sample_key *key = &tester->keys->items[tester->key];
    const char *shown = key->shorten ? key->shorten(label->value) : label->value;
    AUTO_FREE char *with_unit = *label->unit ? format_string("%s %s", shown, label->unit) : NULL;
    tester->has_value = true;
    tester->is_met |= matches(tester, shown) || (key->shorten && matches(tester, label->value)) ||
                      (with_unit && matches(tester, with_unit));
    struct key_history *history = &tester->histories.items[tester->key];
    history->has_more = history->values.strings.count == VALUES_REMEMBERED;
    if (!history->was_met && !history->has_more)
        string_pool_intern(&history->values, shown);
}

bool conditions_are_met(struct condition_tester *tester, const struct keyed_sample *sample)
{
    const key_list *keys = tester->keys;
    vector_resize(&tester->histories, keys->count);
    tester->sink.accept = test_value;
    bool all_met = true;
    for (tester->key = 0; tester->key < keys->count; tester->key++) {
        tester->has_value = tester->is_met = false;
        key_give_values(&keys->items[tester->key], sample, &tester->sink);
        /* A task's time is also in those that it awaits. */
        if (key_names_label(&keys->items[tester->key], LABEL_TASK)) {
            char name[] = LABEL_AWAITED_BY;
            key_give_values(&(struct sample_key){.name = name}, sample, &tester->sink);
        }
        bool is_met = tester->has_value ? tester->is_met : matches(tester, "");
        tester->histories.items[tester->key].was_met |= is_met;
        all_met &= is_met;
    }
    return all_met;
}
