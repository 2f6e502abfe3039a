#include "analysis/filter/view.h"

#include "base/system.h"
#include "profile/namesakes.h"
#include "profile/package.h"
#include "profile/wait.h"

#include <stdio.h>

static label_set_id choose_labels(struct view *view, const struct event *event)
{
    const struct label_set *own = &view->importer.source->label_sets.items[event->labels];
    bool has_fields =
        view->flags & VIEW_FIELDS && event->kind == EVENT_SAMPLE && event->sample.payload_size;
    if (view->labeller.keys->count || has_fields)
        return labeller_choose(&view->labeller, event, own);
    uint32_t *known = id_list_at(&view->label_sets, event->labels);
    *known = *known ?: labeller_choose(&view->labeller, event, own) + 1;
    return *known - 1;
}

/* The event has the target's ids, but still the source's labels. */
static struct event labelled(struct view *view, const struct event *event)
{
    struct event copy = *event;
    copy.labels = 0;
    if (event_has_measures(event))
        copy.labels = choose_labels(view, event);
    if (event_has_measures(event) && (view->flags & VIEW_GROUP_FRAMES) && view->filters->by.count) {
        stack_id *stack = event->kind == EVENT_SAMPLE ? &copy.sample.stack
                          : event->kind == EVENT_SUM  ? &copy.sum.stack
                                                      : &copy.call_sum.stack;
        *stack = stack_in_group(&view->framer, copy.labels, *stack);
    }
    return copy;
}

static bool label_and_pass_on(struct sink *sink, const struct event *event, struct error *error)
{
    struct view *view = CONTAINER_OF(sink, struct view, labelling);
    struct event copy = labelled(view, event);
    return view->next->accept(view->next, &copy, error);
}

void view_init(struct view *view, const struct filters *filters, unsigned flags,
               struct profile *target, struct sink *next)
{
    static const key_list no_keys;
    bool whole_stacks = (flags & VIEW_WHOLE_STACKS) && !filters_drop_frames(filters);
    bool has_conditions = filters->where.count || filters->where_code.count;
    const key_list *groups = flags & (VIEW_GROUPS | VIEW_GROUP_FRAMES) ? &filters->by : &no_keys;
    *view = (struct view){
        .filters = filters,
        .flags = flags | (filters->all_frames || whole_stacks ? VIEW_ALL_FRAMES : 0),
        .next = next,
        .importer.target = target,
        .has_conditions = has_conditions,
        .only_translates = !filters_drop_anything(filters) && !filters->by.count,
        .judges_samples = filters->time || filters->waits || has_conditions,
        .labelling.accept = label_and_pass_on,
        .labeller = {target, groups, .view_flags = flags},
        .framer = {target, .keys = &filters->by},
        .calls = {target, groups->count ? &view->labelling : next,
                  .as_sums = !(flags & VIEW_TIMELINE)},
        .where.keys = &filters->where,
        .where_code.keys = &filters->where_code,
    };
    vector_for_each (key, &filters->where)
        if (!key->built_in)
            vector_push(&view->missing_keys, *key);
    vector_for_each (key, &filters->by)
        if (!key->built_in)
            vector_push(&view->missing_keys, *key);
    view_start_replay(view);
}

static void forget_source(struct view *view)
{
    importer_free(&view->importer);
    view->importer = (struct importer){.target = view->importer.target};
    vector_free(&view->threads);
    vector_free(&view->functions);
    vector_free(&view->label_sets);
    stack_memo_free(&view->stack_verdicts);
    stack_memo_free(&view->imported_stacks);
    stack_memo_free(&view->leaves);
    stack_memo_free(&view->packaged_leaves);
    open_calls_free(&view->calls);
    view->has_start = false;
}

void view_free(struct view *view)
{
    forget_source(view);
    string_pool_free(&view->process_names);
    string_pool_free(&view->thread_names);
    string_pool_free(&view->module_names);
    string_pool_free(&view->function_names);
    string_pool_free(&view->state_names);
    string_pool_free(&view->key_names);
    vector_free(&view->missing_keys);
    condition_tester_free(&view->where);
    condition_tester_free(&view->where_code);
    labeller_free(&view->labeller);
    group_framer_free(&view->framer);
    heap_replay_free(&view->heap);
}

bool view_close_source(struct view *view, struct error *error)
{
    loan_follow(&view->loan);
    return open_calls_close(&view->calls, error) && heap_replay_end_input(&view->heap, error);
}

void view_end_source(struct view *view)
{
    import_header(&view->importer);
    view_find_keys(view);
    loan_end(&view->loan, view->takes_source);
    import_kept_code(&view->importer);
    forget_source(view);
}

static unsigned judge_thread(struct view *view, thread_id id)
{
    uint32_t *verdict = id_list_at(&view->threads, id);
    if (*verdict)
        return *verdict;
    const struct filters *filters = view->filters;
    const struct thread *thread = &view->importer.source->threads.items[id];
    const struct process *process = &view->importer.source->processes.items[thread->process];
    char tid[16];
    snprintf(tid, sizeof tid, "%d", thread->tid);
    *verdict = JUDGED;
    if (!filters->pids.count || filters_have_pid(filters, process->pid))
        *verdict |= MATCHES_PID;
    if (!filters->threads.count || glob_list_matches(&filters->threads, thread->name) ||
        glob_list_matches(&filters->threads, tid))
        *verdict |= MATCHES_THREAD;
    if (process->pid >= 0) {
        AUTO_FREE char *name = format_string("%d (%s)", process->pid, process->name);
        string_pool_intern(&view->process_names, name);
    }
    if (*thread->name)
        string_pool_intern(&view->thread_names, thread->name);
    return *verdict;
}

/* "^store$" means all overloads, and "store\(int" one of them. */
static bool matches_name(const pattern_list *patterns, const struct profile *profile,
                         const struct function *function)
{
    if (!patterns->count)
        return false;
    CLEANUP(buffer_free) struct buffer package = {0};
    describe_package(&package, profile, function);
    AUTO_FREE char *first = first_of_shared_names(function->bare_name);
    return pattern_list_matches_package(patterns, buffer_text(&package)) ||
           pattern_list_matches(patterns, function->bare_name) ||
           (first && pattern_list_matches(patterns, first)) ||
           (function->name != function->bare_name &&
            pattern_list_matches(patterns, function->name));
}

static unsigned judge_function(struct view *view, function_id id)
{
    uint32_t *verdict = id_list_at(&view->functions, id);
    if (*verdict)
        return *verdict;
    const struct filters *filters = view->filters;
    const struct function *function = &view->importer.source->functions.items[id];
    const char *origin = function_origin(view->importer.source, function);
    *verdict = JUDGED;
    if (matches_name(&filters->focus, view->importer.source, function))
        *verdict |= MATCHES_FOCUS;
    if (matches_name(&filters->hide, view->importer.source, function))
        *verdict |= MATCHES_HIDE;
    if (!filters->modules.count || glob_list_matches(&filters->modules, origin) ||
        glob_list_matches(&filters->modules, base_name(origin)) ||
        glob_list_matches(&filters->modules, module_title(origin)))
        *verdict |= MATCHES_MODULE;
    if (*origin)
        string_pool_intern(&view->module_names, base_name(origin));
    if (filters->focus.count && !role_is_machinery(function->role))
        string_pool_intern(&view->function_names, function->name);
    return *verdict;
}

/* Marks what the filters hide of one frame, and gives the verdict on it. */
static unsigned judge_levels(struct view *view, level_list *levels)
{
    unsigned verdict = 0;
    vector_for_each (level, levels) {
        unsigned matches = judge_function(view, level->function);
        verdict |= matches & (MATCHES_FOCUS | MATCHES_HIDE);
        const struct function *function = &view->importer.source->functions.items[level->function];
        if (function->gap || function->wait)
            continue;
        level->hidden |= (matches & MATCHES_HIDE) || !(matches & MATCHES_MODULE);
        if (!level->hidden)
            verdict |= MATCHES_MODULE;
    }
    return verdict | (vector_last(levels)->hidden ? 0 : SHOWS_LEAF);
}

static uint32_t judge_frame(struct stack_memo *memo, level_list *levels)
{
    return judge_levels(CONTAINER_OF(memo, struct view, stack_verdicts), levels);
}

static uint32_t add_verdict(struct stack_memo *memo, uint32_t caller, uint32_t verdict)
{
    (void)memo;
    return (caller & ~SHOWS_LEAF) | verdict;
}

static frame_id import_frame(struct stack_memo *memo, level_list *levels)
{
    struct view *view = CONTAINER_OF(memo, struct view, imported_stacks);
    if (filters_drop_frames(view->filters))
        judge_levels(view, levels);
    struct profile *target = view->importer.target;
    size_t known = target->frames.count;
    /* Room that stays unused costs nothing, and growing would copy the tables again and again. */
    if (known == 1) {
        vector_reserve(&target->functions, view->importer.source->functions.count);
        vector_reserve(&target->frames, view->importer.source->frames.count);
        vector_reserve(&target->stacks, view->importer.source->stacks.count);
    }
    frame_id frame = import_levels(&view->importer, levels);
    /* A node of a frame that may be hidden can be copied twice: see struct stack_note. */
    view->only_copies = view->only_copies && frame >= known &&
                        !(memo->hides_interpreter &&
                          frame_may_be_hidden(view->importer.source, levels->items->frame));
    return frame;
}

static stack_id add_frame(struct stack_memo *memo, stack_id caller, frame_id frame)
{
    struct view *view = CONTAINER_OF(memo, struct view, imported_stacks);
    if (!frame)
        return caller;
    return view->only_copies ? profile_append_stack(view->importer.target, caller, frame)
                             : profile_add_stack(view->importer.target, caller, frame);
}

static function_id find_leaf(struct stack_memo *memo, level_list *levels)
{
    struct view *view = CONTAINER_OF(memo, struct view, leaves);
    function_id leaf = 0;
    judge_levels(view, levels);
    vector_for_each (level, levels)
        if (!level->hidden &&
            function_is_code(&view->importer.source->functions.items[level->function]))
            leaf = level->function;
    return leaf;
}

static function_id find_packaged_leaf(struct stack_memo *memo, level_list *levels)
{
    struct view *view = CONTAINER_OF(memo, struct view, packaged_leaves);
    const struct profile *source = view->importer.source;
    function_id leaf = 0;
    judge_levels(view, levels);
    vector_for_each (level, levels)
        if (!level->hidden &&
            is_in_python_package(source, &source->functions.items[level->function]))
            leaf = level->function;
    return leaf;
}

void view_begin_source(struct view *view, const struct profile *source)
{
    view->importer.source = source;
    view->only_copies = true;
    view->importer.drops_source = view->flags & VIEW_NO_SOURCE;
    view->importer.drops_arguments = !view->filters->arguments && !(view->flags & VIEW_ARGUMENTS);
    bool hides = !(view->flags & VIEW_ALL_FRAMES);
    view->stack_verdicts =
        (struct stack_memo){judge_frame, add_verdict, .hides_interpreter = hides};
    view->imported_stacks =
        (struct stack_memo){import_frame, add_frame, .hides_interpreter = hides};
    /* Every output keeps the same samples, also one that holds all their frames. */
    view->leaves = (struct stack_memo){find_leaf, .hides_interpreter = !view->filters->all_frames};
    view->packaged_leaves = (struct stack_memo){
        find_packaged_leaf, .hides_interpreter = view->leaves.hides_interpreter};
}

void view_borrow(struct view *view, struct profile *source, bool takes)
{
    if (!(view->flags & VIEW_MAY_BORROW) || filters_drop_anything(view->filters))
        return;
    view->loan = loan_begin(&view->importer, source, !(view->flags & VIEW_ALL_FRAMES));
    view->takes_source = takes;
}

static inline uint32_t value_of_stack(struct view *view, struct stack_memo *memo, stack_id stack)
{
    uint32_t value = stack_memo_find(memo, view->importer.source, stack);
    view->met_too_deep |= memo->met_too_deep;
    return value;
}

/* Completes the verdict on a sample with that on its stack, which is translated if it is kept. */
static unsigned judge_stack(struct view *view, unsigned verdict, stack_id *stack)
{
    const struct filters *filters = view->filters;
    if (filters->focus.count || filters_drop_frames(filters))
        verdict |= value_of_stack(view, &view->stack_verdicts, *stack);
    verdict |=
        (filters->focus.count ? 0 : MATCHES_FOCUS) | (filters->modules.count ? 0 : MATCHES_MODULE);
    bool is_kept = (verdict & SAMPLE_KEPT) == SAMPLE_KEPT;
    if (!is_kept || !view->loan.importer)
        *stack = is_kept ? value_of_stack(view, &view->imported_stacks, *stack) : 0;
    return verdict;
}

static bool shows_leaf(struct view *view, stack_id stack)
{
    return value_of_stack(view, &view->stack_verdicts, stack) & SHOWS_LEAF;
}

uint64_t view_elapsed(struct view *view, uint64_t time)
{
    if (!view->has_start) {
        view->start = profile_number(view->importer.source, PROPERTY_START, time);
        view->has_start = view->has_times = true;
    }
    uint64_t elapsed = time - min_u64(time, view->start);
    view->latest = max_u64(view->latest, elapsed);
    return elapsed;
}

static unsigned judge_time(struct view *view, const struct event *event)
{
    if (!view->filters->time)
        return MATCHES_TIME;
    if (event->kind == EVENT_SUM || event->kind == EVENT_CALL_SUM)
        return 0;
    uint64_t elapsed = view_elapsed(view, event->time);
    /* A stretch goes by its last nanosecond. */
    elapsed -= elapsed && is_stretch_of_time(view->importer.source, event);
    bool inside = elapsed >= view->filters->time_from && elapsed < view->filters->time_to;
    return inside ? MATCHES_TIME : 0;
}

static unsigned judge_state(struct view *view, const struct event *event, stack_id stack)
{
    if (!view->filters->waits)
        return MATCHES_STATE;
    enum wait wait = wait_of_sample(view->importer.source, stack, state_of_event(event));
    string_pool_intern(&view->state_names, wait_names[wait].keyword);
    return view->filters->waits >> wait & 1 ? MATCHES_STATE : 0;
}

/* It takes the event as the source has it. */
static unsigned judge_labels(struct view *view, const struct event *event)
{
    const struct profile *source = view->importer.source;
    struct keyed_sample sample = {source, event, &source->label_sets.items[event->labels],
                                  .is_for_filter = true};
    if (view->filters->where_code.count) {
        sample.leaf = value_of_stack(view, &view->leaves, stack_of_event(event));
        sample.packaged = value_of_stack(view, &view->packaged_leaves, stack_of_event(event));
    }
    bool is_met = conditions_are_met(&view->where, &sample);
    return conditions_are_met(&view->where_code, &sample) && is_met ? MATCHES_WHERE : 0;
}

/* The filters that must look at each sample. Inlined, it would slow down a view that has none. */
__attribute__((noinline)) static unsigned judge_sample(struct view *view, const struct event *event)
{
    return judge_time(view, event) | judge_state(view, event, stack_of_event(event)) |
           (view->has_conditions ? judge_labels(view, event) : MATCHES_WHERE);
}

/* Translates the type, and tells whether --event keeps it. */
static bool keep_type(const struct view *view, type_id *type)
{
    const char *name = view->importer.source->types.items[*type].name;
    *type = view->importer.types.items[*type];
    return !view->filters->event || (view->flags & VIEW_ALL_EVENTS) ||
           strcmp(name, view->filters->event) == 0;
}

static bool keep_sample(struct view *view, const struct event *event, type_id *type,
                        stack_id *stack)
{
    type_id translated = *type;
    if (!keep_type(view, &translated))
        return false;
    unsigned verdict = judge_thread(view, event->thread) |
                       (view->judges_samples ? judge_sample(view, event)
                                             : MATCHES_TIME | MATCHES_STATE | MATCHES_WHERE);
    *type = translated;
    verdict = judge_stack(view, verdict, stack);
    view->ever_matched |= verdict;
    bool kept = (verdict & SAMPLE_KEPT) == SAMPLE_KEPT;
    view->dropped_samples |= !kept;
    return kept;
}

unsigned view_translate(struct view *view, struct event *event)
{
    bool is_sum = event->kind == EVENT_SUM;
    unsigned judged = judge_thread(view, event->thread) | judge_sample(view, event);
    unsigned verdict =
        judge_stack(view, judged | MATCHES_TIME, is_sum ? &event->sum.stack : &event->sample.stack);
    view->ever_matched |= (verdict & ~MATCHES_TIME) | (judged & MATCHES_TIME);
    type_id *type = is_sum ? &event->sum.type : &event->sample.type;
    *type = view->importer.types.items[*type];
    bool is_kept = (verdict & SAMPLE_KEPT) == SAMPLE_KEPT;
    view->dropped_samples |= !is_kept || !(judged & MATCHES_TIME);
    if (is_kept) {
        event->thread = import_thread(&view->importer, event->thread);
        *event = labelled(view, event);
    }
    return verdict;
}

/* The time of a hidden function goes to its caller, but its calls go to nobody. */
static bool keep_call_sum(struct view *view, const struct event *event, struct call_sum *sum)
{
    stack_id original = sum->stack;
    if (!keep_sample(view, event, &sum->type, &sum->stack))
        return false;
    if (!shows_leaf(view, original))
        sum->calls = 0;
    return sum->calls || sum->self;
}

/* They are kept where a sum of the same calls would be. */
static bool keep_durations(struct view *view, struct event *event)
{
    struct durations *durations = &event->durations;
    struct event sum = {EVENT_CALL_SUM, event->thread, CPU_UNKNOWN,
                        .call_sum = {.type = durations->type,
                                     .stack = durations->stack,
                                     .calls = durations->count}};
    if (!(view->flags & VIEW_DURATIONS) || view->filters->time)
        return false;
    struct call_sum kept = sum.call_sum;
    bool is_kept = keep_call_sum(view, &sum, &kept);
    durations->type = kept.type;
    durations->stack = kept.stack;
    return is_kept;
}

static uint64_t time_after_start(const struct view *view, uint64_t elapsed)
{
    return view->start + min_u64(elapsed, UINT64_MAX - view->start);
}

static unsigned judge_open_calls(struct view *view, const struct event *event, stack_id stack)
{
    return judge_labels(view,
                        &(struct event){EVENT_CALL_SUM, event->thread, .call_sum.stack = stack});
}

/* A call outside --time may reach into it, so it is for the open calls to cut it. */
static bool accept_call(struct view *view, const struct event *event, struct error *error)
{
    const struct profile *source = view->importer.source;
    const struct filters *filters = view->filters;
    bool enters = event->kind == EVENT_ENTER;
    struct call_step step = {
        .type = event->call.type,
        .pid = process_of_thread(source, event->thread)->pid,
        .tid = source->threads.items[event->thread].tid,
        .cpu = event->cpu,
        .time = event->time,
        .stack = enters ? event->call.stack : source->stacks.items[event->call.stack].caller,
    };
    if (!keep_type(view, &step.type))
        return true;
    unsigned in_time = judge_time(view, event);
    step.from = filters->time ? time_after_start(view, filters->time_from) : 0;
    step.to = filters->time ? time_after_start(view, filters->time_to) : UINT64_MAX;
    unsigned verdict =
        judge_thread(view, event->thread) | judge_state(view, event, 0) | MATCHES_TIME |
        (view->has_conditions ? judge_open_calls(view, event, step.stack) : MATCHES_WHERE);
    verdict = judge_stack(view, verdict, &step.stack);
    bool kept = (verdict & SAMPLE_KEPT) == SAMPLE_KEPT;
    view->ever_matched |= (verdict & ~MATCHES_TIME) | in_time;
    view->dropped_samples |= !kept || !in_time;
    step.stack = kept ? step.stack : 0;
    step.thread = kept ? import_thread(&view->importer, event->thread) : 0;
    step.is_call = enters && !event->call.continued && shows_leaf(view, event->call.stack);
    return open_calls_step(&view->calls, &step, error);
}

/* What lies before the start counts as being at the start. Without any overlap, nothing changes. */
static void cut_to_time(struct view *view, struct event *event)
{
    const struct filters *filters = view->filters;
    uint64_t end = view_elapsed(view, event->time);
    uint64_t late = end - min_u64(end, filters->time_to);
    if (end <= filters->time_from || late >= event->sample.weight)
        return;
    event->time -= late;
    event->sample.weight -= late;
    if (filters->time_from)
        event->sample.weight = min_u64(event->sample.weight, end - late - filters->time_from);
}

/* Translates the ids that are special to the event's kind, and tells whether it is kept. */
static bool keep_event(struct view *view, struct event *event)
{
    switch (event->kind) {
    case EVENT_SAMPLE:
        if (event->sample.payload_size && view->missing_keys.count)
            view_find_printed_keys(view, event);
        if (view->filters->time && is_stretch_of_time(view->importer.source, event))
            cut_to_time(view, event);
        return keep_sample(view, event, &event->sample.type, &event->sample.stack);
    case EVENT_SUM:
        return keep_sample(view, event, &event->sum.type, &event->sum.stack);
    case EVENT_CALL_SUM:
        /* Its time is only when it was collected. The sums that open calls become have true ones.
         */
        if (view->calls.as_sums)
            event->time = 0;
        return keep_call_sum(view, event, &event->call_sum);
    case EVENT_DURATIONS:
        return keep_durations(view, event);
    case EVENT_LOSS:
        /* What was lost may have belonged to any thread. */
        return judge_time(view, event) &&
               (event->loss.type == TYPE_UNKNOWN || keep_type(view, &event->loss.type));
    default:
        /* The life of a process explains its later samples, so --time leaves it alone. */
        if (!(judge_thread(view, event->thread) & MATCHES_PID) && !(view->flags & VIEW_ALL_TASKS))
            return false;
        if (event_has_mapping(event))
            event->mapping.module = import_module(&view->importer, event->mapping.module);
        return true;
    }
}

static bool accept_other(struct view *view, const struct event *event, struct error *error)
{
    struct event copy = *event;
    if (!keep_event(view, &copy))
        return true;
    copy.thread = import_thread(&view->importer, copy.thread);
    bool needs_labels =
        copy.labels || view->labeller.keys->count ||
        ((view->flags & VIEW_FIELDS) && copy.kind == EVENT_SAMPLE && copy.sample.payload_size);
    struct sink *next = needs_labels ? &view->labelling : view->next;
    return next->accept(next, &copy, error);
}

static bool check_size(const struct stack_memo *memo, struct error *error)
{
    uint64_t limit = tree_size_limit(memo->frame_count);
    return memo->level_count <= limit || fail_too_large_a_tree(error, limit);
}

static bool check_limits(const struct view *view, struct error *error)
{
    return (!view->met_too_deep || fail_too_deep(error)) &&
           check_size(&view->stack_verdicts, error) && check_size(&view->imported_stacks, error);
}

/* For the usual event of the usual view, which has nothing to judge. */
static bool translate(struct view *view, const struct event *event, struct error *error)
{
    struct event copy = *event;
    type_id *type = copy.kind == EVENT_SUM ? &copy.sum.type : &copy.sample.type;
    stack_id *stack = copy.kind == EVENT_SUM ? &copy.sum.stack : &copy.sample.stack;
    *type = view->importer.types.items[*type];
    if (!view->loan.importer)
        *stack = value_of_stack(view, &view->imported_stacks, *stack);
    copy.thread = import_thread(&view->importer, copy.thread);
    copy.labels = copy.labels ? choose_labels(view, &copy) : 0;
    return view->next->accept(view->next, &copy, error) &&
           (view->loan.importer || check_limits(view, error));
}

bool view_accept(struct view *view, const struct event *event, struct error *error)
{
    if (importer_lacks_header(&view->importer))
        import_header(&view->importer);
    loan_follow(&view->loan);
    bool is_call = event->kind == EVENT_ENTER || event->kind == EVENT_LEAVE;
    bool is_of_memory =
        event_is_of_memory(event) ||
        (event->kind == EVENT_SUM && !(view->flags & VIEW_ONE_INPUT) &&
         view->importer.source->types.items[event->sum.type].attributes & TYPE_AT_PEAK);
    bool is_usual = (event->kind == EVENT_SAMPLE && !event->sample.payload_size) ||
                    (event->kind == EVENT_SUM && !is_of_memory);
    if (is_usual && view->only_translates)
        return translate(view, event, error);
    return (is_call        ? accept_call(view, event, error)
            : is_of_memory ? view_accept_memory(view, event, error)
                           : accept_other(view, event, error)) &&
           check_limits(view, error);
}
