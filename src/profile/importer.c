#include "profile/importer.h"

#include "profile/command.h"
#include "profile/kept_code.h"
#include "profile/kept_sources.h"
#include "profile/labels.h"

#include <string.h>

void importer_free(struct importer *importer)
{
    vector_free(&importer->types);
    vector_free(&importer->threads);
    vector_free(&importer->modules);
    vector_free(&importer->functions);
    vector_free(&importer->frames);
    vector_free(&importer->stacks);
    vector_free(&importer->kept_sources);
    vector_free(&importer->shown_frames);
    vector_free(&importer->locations);
}

void import_header(struct importer *importer)
{
    const struct profile *source = importer->source;
    for (; importer->property_count < source->properties.count; importer->property_count++) {
        const struct property *property = &source->properties.items[importer->property_count];
        bool is_cut = importer->drops_arguments && strcmp(property->key, PROPERTY_COMMAND) == 0;
        AUTO_FREE char *program = is_cut ? command_without_arguments(property->value) : NULL;
        profile_add_property(importer->target, property->key, is_cut ? program : property->value);
    }
    while (importer->types.count < source->types.count) {
        type_id type =
            profile_add_type(importer->target, &source->types.items[importer->types.count]);
        vector_push(&importer->types, type);
    }
}

thread_id import_new_thread(struct importer *importer, thread_id thread)
{
    thread_id *known = id_list_at(&importer->threads, thread);
    if (thread && !*known) {
        struct thread copy = importer->source->threads.items[thread];
        copy.process =
            profile_add_process(importer->target, &importer->source->processes.items[copy.process]);
        *known = profile_add_thread(importer->target, &copy);
    }
    return *known;
}

module_id import_module(struct importer *importer, module_id module)
{
    const struct module *row = &importer->source->modules.items[module];
    module_id *known = id_list_at(&importer->modules, module);
    if (module && !*known)
        *known =
            profile_add_module_variant(importer->target, row->path, row->build_id, row->variant);
    return *known;
}

/* A file comes along only with a function or a line of its own. */
static void import_kept_source(struct importer *importer, const char *path)
{
    const struct profile *source = importer->source;
    if (!source->kept_sources.count)
        return;
    kept_source_for_each (probe, source, path) {
        struct kept_source copy = source->kept_sources.items[probe.row];
        uint32_t *is_copied = id_list_at(&importer->kept_sources, probe.row);
        if (copy.path != path || *is_copied)
            continue;
        *is_copied = true;
        copy.line_count = importer->drops_source ? 0 : copy.line_count;
        profile_add_kept_source(importer->target, &copy, source->strings);
    }
}

function_id import_function(struct importer *importer, function_id function)
{
    function_id *known = id_list_at(&importer->functions, function);
    if (!*known) {
        struct function copy = importer->source->functions.items[function];
        copy.module = import_module(importer, copy.module);
        if (!*copy.name)
            copy.name = copy.bare_name = profile_intern(importer->target, "[unknown]");
        import_kept_source(importer, copy.file);
        size_t count = importer->target->functions.count;
        *known = profile_copy_function(importer->target, &copy, importer->source->strings);
        importer->has_merged |= *known != count;
    }
    return *known;
}

void import_lent_frames(struct importer *importer, size_t count)
{
    const struct profile *source = importer->source;
    for (size_t id = count; (source->kept_sources.count || source->kept_code.count) && --id > 0;) {
        const struct frame *frame = &source->frames.items[id];
        *id_list_at(&importer->shown_frames, (frame_id)id) = true;
        for (uint32_t i = 0; i < frame->location_count; i++) {
            import_kept_source(importer, frame->locations[i].file);
            import_kept_source(importer,
                               source->functions.items[frame->locations[i].function].file);
        }
    }
}

void import_kept_code(struct importer *importer)
{
    const struct profile *source = importer->source;
    if (!importer->shown_frames.count || !source->kept_code.count || importer->drops_source)
        return;
    AUTO_FREE bool *is_used = allocate(source->kept_code.count, sizeof *is_used);
    for (frame_id id = 1; id < importer->shown_frames.count; id++) {
        const struct frame *frame = &source->frames.items[id];
        if (importer->shown_frames.items[id] && frame->location_count)
            kept_code_for_each(probe, source, frame->locations[0].function) is_used[probe.row] |=
                kept_code_holds(&source->kept_code.items[probe.row], frame);
    }
    for (size_t i = 0; i < source->kept_code.count; i++) {
        if (!is_used[i])
            continue;
        struct kept_code copy = source->kept_code.items[i];
        copy.module = import_module(importer, copy.module);
        copy.function = import_function(importer, copy.function);
        profile_add_kept_code(importer->target, &copy);
    }
}

/* Copies a frame with those of its `count` levels that are not hidden. */
static frame_id copy_frame(struct importer *importer, const struct level *levels, size_t count)
{
    struct frame copy = importer->source->frames.items[levels->frame];
    bool is_whole = copy.location_count == count;
    *id_list_at(&importer->shown_frames, levels->frame) |= !levels->hidden;
    importer->locations.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (levels[i].hidden)
            continue;
        struct location location = copy.location_count ? copy.locations[i] : (struct location){0};
        location.function = import_function(importer, location.function);
        import_kept_source(importer, location.file);
        vector_push(&importer->locations, location);
    }
    copy.locations = importer->locations.items;
    copy.location_count = (uint32_t)importer->locations.count;
    bool keeps_module = copy.location_count == count && !importer->drops_modules;
    copy.module = keeps_module ? import_module(importer, copy.module) : 0;
    /* Frames that differ in the source still do. */
    bool is_new = is_whole && keeps_module && !importer->has_merged &&
                  importer->plain_copies + 1 == importer->target->frames.count;
    importer->plain_copies += is_new;
    return is_new ? profile_append_frame(importer->target, &copy)
                  : profile_add_named_frame(importer->target, &copy);
}

frame_id import_levels(struct importer *importer, const level_list *levels)
{
    size_t hidden = 0;
    vector_for_each (level, levels)
        hidden += level->hidden;
    if (hidden)
        return hidden == levels->count ? 0 : copy_frame(importer, levels->items, levels->count);
    frame_id *known = id_list_at(&importer->frames, levels->items->frame);
    if (!*known)
        *known = copy_frame(importer, levels->items, levels->count);
    return *known;
}

stack_id import_stack(struct importer *importer, stack_id stack)
{
    if (stack && !*id_list_at(&importer->stacks, stack)) {
        struct stack leaf = importer->source->stacks.items[stack];
        stack_id caller = import_stack(importer, leaf.caller);
        level_list levels = {0};
        levels_of_frame(importer->source, leaf.frame, &levels);
        importer->stacks.items[stack] =
            profile_add_stack(importer->target, caller, import_levels(importer, &levels));
        vector_free(&levels);
    }
    return stack ? importer->stacks.items[stack] : 0;
}

void import_live_event(struct importer *importer, struct event *event)
{
    event->thread = import_thread(importer, event->thread);
    const struct label_set *set = &importer->source->label_sets.items[event->labels];
    event->labels = profile_add_label_set(importer->target, set->labels, set->count);
    if (event->kind == EVENT_SAMPLE)
        event->sample.stack = import_stack(importer, event->sample.stack);
    else if (event->kind == EVENT_BIRTH)
        event->birth.stack = import_stack(importer, event->birth.stack);
    else if (event_has_mapping(event))
        event->mapping.module = import_module(importer, event->mapping.module);
}
