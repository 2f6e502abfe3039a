#include "recorder/renewal_test.h"

#include "base/system.h"

#define NAMING_PATIENCE (10 * SECOND)

static bool hold(struct sink *sink, const struct event *event, struct error *error)
{
    (void)error;
    held_events_add(&CONTAINER_OF(sink, struct renewal_test, sink)->held, event);
    return true;
}

void renewal_test_init(struct renewal_test *test)
{
    *test = (struct renewal_test){.profile = profile_new(), .sink = {hold}};
}

void renewal_test_free(struct renewal_test *test)
{
    held_events_free(&test->held);
    profile_free(test->profile);
}

bool renewal_test_is_due(const struct renewal_test *test, const struct source_set *sources)
{
    return test->profile && resolver_await_names(sources->resolver, 2 * MILLISECOND);
}

bool renewal_test_renew(struct renewal_test *test, struct source_set *sources,
                        struct profile *lasting, struct error *error)
{
    resolver_await_names(sources->resolver, NAMING_PATIENCE);
    resolver_hurry_names(sources->resolver);
    profile_name_remaining_frames(test->profile);
    CLEANUP(importer_free) struct importer importer = {.source = test->profile, .target = lasting};
    import_header(&importer);
    vector_for_each (event, &test->held.events) {
        stack_id *stack = event->kind == EVENT_SAMPLE  ? &event->sample.stack
                          : event->kind == EVENT_BIRTH ? &event->birth.stack
                                                       : NULL;
        /* A stale id that is in range shows as a wrong stack. */
        if (stack && *stack >= test->profile->stacks.count)
            return fail(error, NULL, "a source has kept a stack's id across a renewal");
        import_live_event(&importer, event);
    }
    import_kept_code(&importer);
    source_set_renew(sources);
    return held_events_release(&test->held, test->next, error);
}
