#include "recorder/renewal_test.h"

#include "base/system.h"
#include "profile/importer.h"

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

static stack_id import_stack(struct importer *importer, stack_id stack, level_list *levels)
{
    if (!stack)
        return 0;
    /* A stale id would mostly be in range, but one that is not must be seen to fail. */
    if (stack >= importer->source->stacks.count)
        abort();
    struct stack leaf = importer->source->stacks.items[stack];
    stack_id caller = import_stack(importer, leaf.caller, levels);
    levels_of_frame(importer->source, leaf.frame, levels);
    return import_levels(importer, caller, levels);
}

bool renewal_test_renew(struct renewal_test *test, struct source_set *sources,
                        struct profile *lasting, struct error *error)
{
    resolver_await_names(sources->resolver, NAMING_PATIENCE);
    profile_name_remaining_frames(test->profile);
    CLEANUP(importer_free) struct importer importer = {.source = test->profile, .target = lasting};
    import_header(&importer);
    level_list levels = {0};
    vector_for_each (event, &test->held.events) {
        event->thread = import_thread(&importer, event->thread);
        if (event->kind == EVENT_SAMPLE)
            event->sample.stack = import_stack(&importer, event->sample.stack, &levels);
        else if (event_has_mapping(event))
            event->mapping.module = import_module(&importer, event->mapping.module);
    }
    vector_free(&levels);
    source_set_renew(sources);
    return held_events_release(&test->held, test->next, error);
}
