/* Says which key is unknown or which filter left no sample, and what could have matched. */
#include "analysis/filter/view.h"

#include "base/system.h"
#include "profile/field.h"

static bool offer_names(struct error *error, const char *what, const struct string_pool *names)
{
    enum {
        ROOM = sizeof error->remedy - 100
    };
    if (!names->strings.count)
        return fail_remedy(error, "The input does not identify its %s.", what);
    CLEANUP(buffer_free) struct buffer list = {0};
    size_t shown = 0;
    for (; shown < names->strings.count; shown++) {
        if (shown && list.size + strlen(names->strings.items[shown]) > ROOM)
            break;
        buffer_printf(&list, "%s%s", shown ? ", " : "", names->strings.items[shown]);
    }
    if (shown < names->strings.count)
        buffer_printf(&list, " and %zu more", names->strings.count - shown);
    return fail_remedy(error, "The %s are: %s.", what, buffer_text(&list));
}

void view_find_keys(struct view *view)
{
    size_t still_missing = 0;
    vector_for_each (key, &view->missing_keys)
        if (!key_is_known(key, view->importer.source))
            view->missing_keys.items[still_missing++] = *key;
    view->missing_keys.count = still_missing;
    if (still_missing)
        list_keys(view->importer.source, &view->key_names);
}

struct key_search {
    struct value_sink sink;
    struct string_pool *names;
    bool has_value;
};

static void note_key(struct value_sink *sink, const struct sample_label *label)
{
    struct key_search *search = CONTAINER_OF(sink, struct key_search, sink);
    search->has_value = true;
    string_pool_intern(search->names, label->key);
}

void view_find_printed_keys(struct view *view, const struct event *event)
{
    const struct profile *source = view->importer.source;
    if (!type_has_printed_fields(&source->types.items[event->sample.type]))
        return;
    struct keyed_sample sample = {source, event, .labels = source->label_sets.items};
    struct key_search search = {{.accept = note_key}, .names = &view->key_names};
    size_t still_missing = 0;
    vector_for_each (key, &view->missing_keys) {
        search.has_value = false;
        key_give_values(key, &sample, &search.sink);
        if (!search.has_value)
            view->missing_keys.items[still_missing++] = *key;
    }
    view->missing_keys.count = still_missing;
    if (still_missing)
        give_fields(&sample, &search.sink);
    buffer_free(&search.sink.text);
}

bool view_check_keys(const struct view *view, struct error *error)
{
    if (!view->missing_keys.count)
        return true;
    fail(error, NULL, "there is no key '%s'", view->missing_keys.items->name);
    return offer_names(error, "keys", &view->key_names);
}

bool filters_check_keys(const struct filters *filters, const struct profile *profile,
                        struct error *error)
{
    CLEANUP(view_free) struct view view;
    view_init(&view, filters, 0, NULL, NULL);
    view_begin_source(&view, profile);
    view_find_keys(&view);
    return view_check_keys(&view, error);
}

/* False if it has offered the values of a key that no sample has met. */
static bool check_conditions(const struct condition_tester *tester, struct error *error)
{
    for (size_t i = 0; i < tester->histories.count; i++) {
        const struct key_history *history = &tester->histories.items[i];
        const char *key = tester->keys->items[i].name;
        if (history->was_met)
            continue;
        if (!history->values.strings.count)
            return fail_remedy(error, "No sample of this event has a value for %s.", key);
        AUTO_FREE char *what =
            format_string("%svalues of %s", history->has_more ? "first " : "", key);
        return offer_names(error, what, &history->values);
    }
    return true;
}

bool view_explain_emptiness(const struct view *view, struct error *error)
{
    AUTO_FREE char *options = filters_describe(view->filters);
    fail(error, NULL, "no sample matches %s", options);
    if (!(view->ever_matched & MATCHES_PID))
        return offer_names(error, "processes", &view->process_names);
    if (!(view->ever_matched & MATCHES_THREAD))
        return offer_names(error, "threads", &view->thread_names);
    if (!(view->ever_matched & MATCHES_TIME) && !view->has_times)
        return fail_remedy(error, "The input holds sums without times. Leave out --time.");
    if (!(view->ever_matched & MATCHES_TIME))
        return fail_remedy(error, "The last sample is %.3f seconds after the start.",
                           (double)view->latest / (double)SECOND);
    if (!(view->ever_matched & MATCHES_STATE))
        return offer_names(error, "states", &view->state_names);
    if (!check_conditions(&view->where, error) || !check_conditions(&view->where_code, error))
        return false;
    if (!(view->ever_matched & MATCHES_FOCUS))
        return offer_names(error, "functions", &view->function_names);
    if (!(view->ever_matched & MATCHES_MODULE))
        return offer_names(error, "modules", &view->module_names);
    return fail_remedy(error, "Each filter matches some samples, but none passes them all.");
}
