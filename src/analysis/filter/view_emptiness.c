/* Says which filter left no sample, and what it could have matched. */
#include "analysis/filter/view_state.h"

#include "base/system.h"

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
    if (!(view->ever_matched & MATCHES_FOCUS))
        return offer_names(error, "functions", &view->function_names);
    if (!(view->ever_matched & MATCHES_MODULE))
        return offer_names(error, "modules", &view->module_names);
    return fail_remedy(error, "Each filter matches some samples, but none passes them all.");
}
