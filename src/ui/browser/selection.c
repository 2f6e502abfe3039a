#include "ui/browser/selection.h"

#include "base/hash.h"
#include "base/map.h"
#include "profile/level.h"
#include "profile/wait.h"

static uint64_t key_of_text(uint64_t seed, const char *text)
{
    return hash_mix(seed, hash_bytes(text, strlen(text)));
}

uint64_t key_of_function(const struct profile *profile, function_id id)
{
    const struct function *function = &profile->functions.items[id];
    const struct module *module = &profile->modules.items[function->module];
    uint64_t key = key_of_text(key_of_text(module->variant, module->path), module->build_id);
    key = hash_mix(key, key_of_pair(function->kind, identifying_line(function)));
    key = key_of_text(key_of_text(key, function->signature), function->variant);
    return key_of_text(key_of_text(key, function->bare_name), function->file);
}

static void find_keys(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    selection->keys.count = 0;
    vector_for_each (subject, &selection->tree.subjects) {
        const struct caption *caption = &subject->caption;
        const struct function *function = &profile->functions.items[caption->function];
        struct subject_keys keys = {
            key_of_function(profile, caption->function),
            key_of_text(function->kind, function_origin(profile, function))};
        if (caption->line)
            keys.own = key_of_text(hash_mix(keys.own, caption->line), caption->file);
        vector_push(&selection->keys, keys);
    }
}

static void free_zoomed(struct selection *selection)
{
    if (selection->borrows_entries)
        vector_last(&selection->zoomed.events)->entries.items = NULL;
    selection->borrows_entries = false;
    tally_free(&selection->zoomed);
}

void selection_free(struct selection *selection)
{
    vector_for_each (zoom, &selection->zooms)
        free(zoom->title);
    vector_free(&selection->zooms);
    dataset_free(selection->filtered);
    cost_tree_free(&selection->tree);
    vector_free(&selection->keys);
    free_zoomed(selection);
    remark_list_free(&selection->remarks);
}

bool selection_set_input(struct selection *selection, const struct tally *tally,
                         struct error *error)
{
    selection->whole_tally = tally;
    selection->has_interpreter = profile_has_interpreter(tally->profile);
    return selection_rebuild(selection, error);
}

bool selection_rebuild(struct selection *selection, struct error *error)
{
    struct filters filters = selection->filters;
    /* The sums have no times or labels. Whoever made them has applied these. */
    filters.time = NULL;
    filters.where = (key_list){0};
    cost_tree_free(&selection->tree);
    dataset_free(TAKE(selection->filtered));
    selection->tally = selection->whole_tally;
    bool has_samples = true;
    if ((selection->has_interpreter && !filters.all_frames) || filters.focus.count ||
        filters_drop_frames(&filters) || filters.where_code.count) {
        selection->filtered = dataset_new_beside(selection->tally->profile);
        has_samples =
            dataset_add(selection->filtered, selection->tally, &filters, NULL, NULL, error);
        selection->tally = &selection->filtered->tally;
    }
    selection->profile = selection->tally->profile;
    selection->tree = cost_tree_build(selection->profile, filters.lines);
    find_keys(selection);
    selection_update(selection);
    return has_samples;
}

static uint64_t key_of_task(const struct profile *profile, thread_id thread, enum zoom_kind kind)
{
    const struct process *process = process_of_thread(profile, thread);
    const struct thread *row = &profile->threads.items[thread];
    uint64_t key = key_of_text((uint32_t)process->pid, process->name);
    return kind == ZOOM_PROCESS ? key : key_of_text(hash_mix(key, (uint32_t)row->tid), row->name);
}

struct zoom zoom_to_task(const struct profile *profile, thread_id thread, enum zoom_kind kind)
{
    const struct process *process = process_of_thread(profile, thread);
    const struct thread *row = &profile->threads.items[thread];
    bool is_thread = kind == ZOOM_THREAD;
    int32_t id = is_thread ? row->tid : process->pid;
    struct buffer title = {0};
    buffer_printf(&title, "%s %s", is_thread ? "thread" : "process",
                  is_thread && *row->name ? row->name : process->name);
    if (id >= 0)
        buffer_printf(&title, " (%d)", id);
    return (struct zoom){kind, key_of_task(profile, thread, kind), buffer_text(&title)};
}

static bool is_task_zoom(const struct zoom *zoom)
{
    return zoom->kind == ZOOM_PROCESS || zoom->kind == ZOOM_THREAD;
}

static bool is_inside(const struct zoom *zoom, const struct selection *selection,
                      const struct subject *subject)
{
    if (zoom->kind == ZOOM_KERNEL)
        return subject->caption.layer == LAYER_KERNEL;
    if (zoom->kind == ZOOM_MODULE)
        return keys_of_subject(selection, subject).module == zoom->key;
    return keys_of_subject(selection, subject).own == zoom->key ||
           (subject->caption.line &&
            key_of_function(selection->profile, subject->caption.function) == zoom->key);
}

/* For each node, whether the path to it meets the zoom. The caller frees it. */
static bool *mark_paths(const struct selection *selection, const struct zoom *zoom)
{
    const struct cost_tree *tree = &selection->tree;
    AUTO_FREE bool *subjects = allocate(tree->subjects.count, sizeof *subjects);
    for (size_t id = 0; id < tree->subjects.count; id++)
        subjects[id] = is_inside(zoom, selection, &tree->subjects.items[id]);
    bool *nodes = allocate(tree->nodes.count, sizeof *nodes);
    for (uint32_t id = 1; id < tree->nodes.count; id++)
        nodes[id] =
            nodes[tree->nodes.items[id].parent] || subjects[place_of_node(tree, id)->subject];
    return nodes;
}

static void apply_zoom(const struct selection *selection, const struct zoom *zoom,
                       struct event_tally *event)
{
    AUTO_FREE bool *paths = is_task_zoom(zoom) ? NULL : mark_paths(selection, zoom);
    size_t kept = 0;
    vector_for_each (entry, &event->entries)
        if (paths ? paths[selection->tree.node_of_stack[entry->stack]]
                  : key_of_task(selection->profile, entry->thread, zoom->kind) == zoom->key)
            event->entries.items[kept++] = *entry;
    event->entries.count = kept;
}

static bool shows_all_as_it_is(const struct selection *selection, const struct event_tally *event)
{
    if (selection->zooms.count || selection->states != STATES_ALL || selection->profile->has_waits)
        return false;
    vector_for_each (entry, &event->entries)
        if (entry->state != STATE_RUNNING)
            return false;
    return true;
}

static void fill_zoomed(struct selection *selection, struct event_tally *zoomed)
{
    const struct event_tally *whole = tally_of_type(selection->tally, selection->shown_type);
    selection->borrows_entries = shows_all_as_it_is(selection, whole);
    if (selection->borrows_entries) {
        *zoomed = (struct event_tally){whole->measures, .entries = whole->entries};
        return;
    }
    vector_reserve(&zoomed->entries, whole->entries.count);
    vector_for_each (entry, &whole->entries) {
        struct tally_entry copy = *entry;
        copy.state = wait_state(wait_of_sample(selection->profile, entry->stack, entry->state));
        bool waits = copy.state != STATE_RUNNING;
        selection->has_waiting |= waits;
        if (selection->states != (waits ? STATES_RUNNING : STATES_WAITING))
            vector_push(&zoomed->entries, copy);
    }
    vector_for_each (zoom, &selection->zooms)
        apply_zoom(selection, zoom, zoomed);
    vector_for_each (entry, &zoomed->entries)
        measures_add(&zoomed->measures, entry->measures);
}

void selection_update(struct selection *selection)
{
    struct error unknown_event;
    if (!selection->has_chosen_type)
        tally_choose_type(selection->tally, selection->filters.event, &selection->shown_type,
                          &unknown_event);
    free_zoomed(selection);
    selection->zoomed = *selection->tally;
    memset(&selection->zoomed.events, 0, sizeof selection->zoomed.events);
    memset(&selection->zoomed.first_entries, 0, sizeof selection->zoomed.first_entries);
    selection->has_waiting = false;
    if (selection->shown_type != TYPE_UNKNOWN) {
        vector_resize(&selection->zoomed.events, (size_t)selection->shown_type + 1);
        fill_zoomed(selection, vector_last(&selection->zoomed.events));
    }
    selection->totals =
        totals_of_type(&selection->zoomed, &selection->filters, selection->shown_type);
    remark_list_free(&selection->remarks);
    selection->remarks = totals_remarks(&selection->totals);
    cost_tree_weigh(&selection->tree, selection->totals.event);
}

static bool remove_zoom(struct selection *selection, enum zoom_kind kind)
{
    vector_for_each (zoom, &selection->zooms) {
        if (zoom->kind != kind)
            continue;
        free(zoom->title);
        memmove(zoom, zoom + 1, (size_t)(vector_last(&selection->zooms) - zoom) * sizeof *zoom);
        selection->zooms.count--;
        return true;
    }
    return false;
}

void selection_zoom_in(struct selection *selection, struct zoom zoom)
{
    remove_zoom(selection, zoom.kind);
    if (zoom.kind == ZOOM_MODULE || zoom.kind == ZOOM_KERNEL)
        remove_zoom(selection, zoom.kind == ZOOM_MODULE ? ZOOM_KERNEL : ZOOM_MODULE);
    vector_push(&selection->zooms, zoom);
    selection_update(selection);
}

bool selection_zoom_out(struct selection *selection, enum zoom_kind kind)
{
    bool existed = remove_zoom(selection, kind);
    if (existed)
        selection_update(selection);
    return existed;
}

bool selection_step_event(struct selection *selection, int step)
{
    size_t count = selection->profile->types.count;
    for (size_t i = 1; i < count; i++) {
        type_id type = (type_id)((selection->shown_type + (step > 0 ? i : count - i)) % count);
        if (tally_of_type(selection->tally, type)->entries.count) {
            selection->shown_type = type;
            selection->has_chosen_type = true;
            selection->states = STATES_ALL;
            selection_update(selection);
            return true;
        }
    }
    return false;
}

bool selection_lists(const struct selection *selection, const struct subject *subject)
{
    vector_for_each (zoom, &selection->zooms)
        if ((zoom->kind == ZOOM_MODULE || zoom->kind == ZOOM_KERNEL) &&
            !is_inside(zoom, selection, subject))
            return false;
    return subject->is_present;
}

struct task_search {
    const struct cost_tree *tree;
    enum zoom_kind kind;
    const bool *paths; /* NULL for all */
};

static uint64_t key_of_entry(const struct profile *profile, const struct tally_entry *entry,
                             void *context)
{
    const struct task_search *search = context;
    bool counts = !search->paths || search->paths[search->tree->node_of_stack[entry->stack]];
    return counts ? key_of_task(profile, entry->thread, search->kind) : LEFT_OUT;
}

subtotal_list selection_tasks(const struct selection *selection, enum zoom_kind kind,
                              const struct subject *subject)
{
    struct zoom zoom = {ZOOM_FUNCTION,
                        .key = subject ? keys_of_subject(selection, subject).own : 0};
    AUTO_FREE bool *paths = subject ? mark_paths(selection, &zoom) : NULL;
    return subtotals_by(&selection->totals, key_of_entry,
                        &(struct task_search){&selection->tree, kind, paths});
}
