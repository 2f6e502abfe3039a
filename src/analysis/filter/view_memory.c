/* The part of a view that judges blocks of memory, and hands them to its replay. */
#include "analysis/filter/view.h"

#include "base/system.h"

/* These only pass a request on. Without them, a block's own cost goes to the code that wanted it.
 */
static const char *const wrappers[] = {
    "operator new*",    "mi_new*",        "*PyMem_*[aA]lloc",
    "*PyObject_*alloc", "__rust_*alloc*", "__rdl_*alloc*",
};

static stack_id without_wrappers(const struct profile *profile, stack_id stack)
{
    for (;;) {
        const struct stack *node = &profile->stacks.items[stack];
        const char *name = function_of_frame(profile, node->frame)->bare_name;
        if (!node->caller || !matches_any(name, wrappers, COUNT_OF(wrappers)))
            return stack;
        stack = node->caller;
    }
}

static bool accept_birth(struct view *view, const struct event *event, struct error *error)
{
    struct event sample = *event;
    sample.kind = EVENT_SAMPLE;
    sample.sample =
        (struct sample){.type = event->birth.type,
                        .stack = view->flags & VIEW_BLOCKS
                                     ? event->birth.stack
                                     : without_wrappers(view->importer.source, event->birth.stack)};
    unsigned verdict = view_translate(view, &sample);
    if (!(verdict & MATCHES_PID))
        return true;
    struct block block = {*event, 1, .is_kept = (verdict & SAMPLE_KEPT) == SAMPLE_KEPT};
    block.birth.thread = sample.thread;
    block.birth.labels = sample.labels;
    block.birth.birth.type = sample.sample.type;
    block.birth.birth.stack = sample.sample.stack;
    return heap_replay_birth(&view->heap, block, view_elapsed(view, event->time), error);
}

bool view_accept_memory(struct view *view, const struct event *event, struct error *error)
{
    const struct filters *filters = view->filters;
    if (event->kind == EVENT_BIRTH)
        return accept_birth(view, event, error);
    if (event->kind == EVENT_SUM) {
        struct event sum = *event;
        unsigned verdict = view_translate(view, &sum);
        if (verdict & MATCHES_PID && !filters->time)
            heap_replay_add_peak(&view->heap, &sum, (verdict & SAMPLE_KEPT) == SAMPLE_KEPT);
        return true;
    }
    if (event->kind == EVENT_RESIDENT && filters->pids.count &&
        !filters_have_pid(filters, event->resident.pid))
        return true;
    struct event copy = *event;
    copy.thread = 0;
    return heap_replay_accept(&view->heap, &copy, view_elapsed(view, event->time), error);
}

void view_start_replay(struct view *view)
{
    const struct filters *filters = view->filters;
    view->heap = (struct heap_replay){
        .profile = view->importer.target,
        .next = view->next,
        .output = view->flags & VIEW_BLOCKS        ? REPLAY_BLOCKS
                  : view->flags & VIEW_BIRTH_TIMES ? REPLAY_BIRTH_TIMES
                                                   : REPLAY_SUMS,
        .only_event = view->flags & VIEW_ALL_EVENTS ? NULL : filters->event,
        .from = filters->time ? filters->time_from : 0,
        .to = filters->time ? filters->time_to : UINT64_MAX,
    };
}
