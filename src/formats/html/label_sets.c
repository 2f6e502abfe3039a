#include "formats/html/page.h"

#include "analysis/labels/groups.h"
#include "analysis/labels/labeller.h"
#include "profile/labels.h"

enum {
    UNASKED_KEYS_MAX = 32
};

static void choose_keys(const struct writing *writing, text_list *chosen)
{
    const key_list *asked = &writing->filters->by;
    vector_for_each (key, asked)
        if (!is_key_of_code(key->name))
            vector_push(chosen, key->name);
    size_t limit = chosen->count + UNASKED_KEYS_MAX;
    size_t left_out = 0;
    const char *example = NULL;
    AUTO_FREE label_key_list keys = profile_label_keys(writing->profile);
    vector_for_each (key, &keys) {
        if (key_list_find(asked, key->name))
            continue;
        if (key->value_count <= FEW_VALUES && chosen->count < limit)
            vector_push(chosen, key->name);
        else if (!left_out++)
            example = key->name;
    }
    if (left_out)
        writing_warn(writing,
                     "the menu leaves out %zu label%s, such as %s, to keep the page small; --by "
                     "puts one in",
                     left_out, left_out == 1 ? "" : "s", example);
}

uint32_t *page_add_label_sets(struct json *json, const struct writing *writing)
{
    AUTO_FREE text_list keys = {0};
    choose_keys(writing, &keys);
    json_array(json, "labelKeys");
    vector_for_each (key, &keys) {
        /* Under its bare name, such a label would not mean what it does for --by. */
        bool is_shadowed = !key_list_find(&writing->filters->by, *key) &&
                           (is_key_of_code(*key) || strcmp(*key, "state") == 0);
        AUTO_FREE char *name = format_string("%s%s", is_shadowed ? LABEL_PREFIX : "", *key);
        json_text(json, NULL, name);
    }
    json_end(json);

    /* Sets that differ only in what is left out have the same text, and become one. */
    const struct profile *profile = writing->profile;
    uint32_t *positions = allocate(profile->label_sets.count, sizeof *positions);
    CLEANUP(string_pool_free) struct string_pool texts = {0};
    json_array(json, "labelSets");
    for (label_set_id id = 0; id < profile->label_sets.count; id++) {
        CLEANUP(buffer_free) struct buffer text = {0};
        struct json row = {.out = &text, .is_compact = true, .quote = json->quote};
        json_array(&row, NULL);
        vector_for_each (key, &keys) {
            CLEANUP(buffer_free) struct buffer values = {0};
            describe_values(&values, &profile->label_sets.items[id], *key);
            json_text(&row, NULL, buffer_text(&values));
        }
        json_end(&row);
        positions[id] = string_pool_position(&texts, buffer_text(&text));
    }
    vector_for_each (text, &texts.strings) {
        buffer_add_string(json_raw(json, NULL), *text);
        stream_drain(writing->stream);
    }
    json_end(json);
    return positions;
}
