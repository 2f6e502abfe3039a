#include "runtimes/python/remote/locals.h"

void stack_locals_free(stack_locals *locals)
{
    vector_for_each (frame, locals)
        python_variable_list_free(&frame->variables);
    vector_free(locals);
}

void stack_locals_add(stack_locals *locals, struct python_objects *objects,
                      struct frame_namer *namer, struct profile *profile,
                      const python_frame_list *frames)
{
    for (size_t i = frames->count; i-- > 0;) {
        const struct python_frame *frame = &frames->items[i];
        frame_id id = python_codes_frame(frame_namer_codes(namer), profile, &frame->entry);
        if (!id)
            continue;
        vector_push(locals, (struct frame_locals){profile->frames.items[id].locations[0], {0}});
        python_read_variables(objects, frame, &vector_last(locals)->variables);
    }
}

void stack_locals_add_thread(stack_locals *locals, struct python_objects *objects,
                             struct frame_namer *namer, struct profile *profile, uint64_t state)
{
    AUTO_FREE python_frame_list frames = {0};
    python_objects_refresh(objects);
    frame_namer_restart(namer, objects);
    uint64_t top = python_word(objects, python_thread_top_slot(objects, state));
    python_read_callers(objects, top, 0, &frames, NULL);
    python_frames_identify(namer, &frames);
    stack_locals_add(locals, objects, namer, profile, &frames);
}

const python_variable_list *stack_locals_next(const stack_locals *locals, size_t *position,
                                              function_id function, uint32_t line)
{
    for (size_t i = *position; i < locals->count; i++) {
        const struct frame_locals *frame = &locals->items[i];
        if (frame->location.function == function && frame->location.line == line) {
            *position = i + 1;
            return &frame->variables;
        }
    }
    return NULL;
}
