#include "push/sample_labels.h"

#include "analysis/labels/groups.h"
#include "analysis/labels/labeller.h"
#include "base/hash.h"
#include "base/system.h"
#include "base/text.h"
#include "formats/pprof/pprof.h"
#include "profile/labels.h"
#include "push/labels.h"

#include <ctype.h>

enum {
    SETS_MAX = 1000,
    /* With those of the series. The server's 30 also cover its own, `process` and `state`. */
    KEYS_MAX = 22,
    CHARACTERS_MAX = 255,
};

/* The caller frees it. */
static char *key_for_server(const char *key)
{
    char *plain = format_string("%.*s", CHARACTERS_MAX, key);
    keep_to_plain_characters(plain, ".");
    if (isalpha((unsigned char)*plain) || (*plain == '_' && plain[1] != '_'))
        return plain;
    AUTO_FREE char *refused = plain;
    return format_string("label_%s", refused);
}

/* A sample's label would take the place of the series' own. */
static bool series_has_key(const char *series, const char *key)
{
    AUTO_FREE char *plain = key_for_server(key);
    for (const char *next = series; (next = strpbrk(next, "{,")); next++)
        if (starts_with(next + 1, plain) && next[1 + strlen(plain)] == '=')
            return true;
    return strcmp(plain, SERVICE_KEY) == 0;
}

/* Adds a key to the hash of each label set, and gives the number of hashes that now differ. */
static size_t split_sets(const struct profile *profile, uint64_t *hashes, const char *key)
{
    CLEANUP(map_free) struct map seen = {0};
    for (label_set_id id = 0; id < profile->label_sets.count; id++) {
        label_for_each (label, &profile->label_sets.items[id])
            if (strcmp(label->key, key) == 0)
                hashes[id] = hash_mix(hashes[id] + (uintptr_t)label->key, (uintptr_t)label->value);
        map_insert(&seen, hashes[id]);
    }
    return seen.count;
}

text_list choose_pushed_keys(const struct totals *totals, const char *series, text_list *left_out)
{
    const key_list *asked = &totals->filters->by;
    AUTO_FREE label_key_list own = profile_label_keys(totals->profile);
    AUTO_FREE uint64_t *hashes = allocate(totals->profile->label_sets.count, sizeof *hashes);
    text_list kept = {0};
    size_t taken = 0;
    for (const char *next = series; (next = strpbrk(next, "{,")); next++)
        taken++;
    vector_for_each (key, asked) {
        split_sets(totals->profile, hashes, key->name);
        bool fits = taken + kept.count < KEYS_MAX && !series_has_key(series, key->name);
        text_list *list = fits ? &kept : left_out;
        vector_push(list, key->name);
    }
    bool has_room = true;
    vector_for_each (key, &own) {
        if (key_list_find(asked, key->name) || pprof_label_names_task(key->name))
            continue;
        bool is_free = !series_has_key(series, key->name);
        has_room = has_room && taken + kept.count < KEYS_MAX && key->value_count <= FEW_VALUES &&
                   (!is_free || split_sets(totals->profile, hashes, key->name) <= SETS_MAX);
        text_list *list = has_room && is_free ? &kept : left_out;
        vector_push(list, key->name);
    }
    return kept;
}

/* A series has one value for a key, and it is text. */
label_set_id add_pushed_labels(struct profile *profile, const text_list *keys,
                               const struct label_set *set)
{
    AUTO_FREE struct sample_label *labels = allocate(keys->count, sizeof *labels);
    size_t count = 0;
    vector_for_each (key, keys) {
        CLEANUP(buffer_free) struct buffer values = {0};
        describe_values(&values, set, *key);
        if (!values.size)
            continue;
        values.size = text_prefix_size(buffer_text(&values), CHARACTERS_MAX);
        values.size = min_u64(values.size, 2 * (size_t)CHARACTERS_MAX); /* a byte may take four */
        AUTO_FREE char *plain = key_for_server(*key);
        labels[count++] =
            (struct sample_label){profile_intern(profile, plain),
                                  profile_intern(profile, buffer_text(&values)), "", false};
    }
    return profile_add_label_set(profile, labels, count);
}
