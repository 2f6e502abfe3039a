#include "runtimes/python/frames.h"

#include "runtimes/python/codes.h"
#include "runtimes/python/interleave.h"
#include "runtimes/python/versions.h"

struct state {
    struct python_codes codes;
    struct python_interleaving interleaving;
};

static void take_record(void *opaque, struct cursor record, const struct tasks *tasks)
{
    struct state *state = opaque;
    const struct live_process *process = tasks_find(tasks, python_code_record_pid(record));
    const struct image *image = process ? process->interpreter.image : NULL;
    bool is_python = image && image->interpreter->runtime == &python_runtime;
    python_codes_add(&state->codes, record,
                     is_python ? &python_of(image->interpreter)->layout : NULL);
}

/* It is hidden as the loop is, so that its Python function has the time. */
static frame_id jit_frame(struct profile *profile, const struct native_frame *native)
{
    struct function function = {.kind = CODE_JIT,
                                .module = native->image->module,
                                .name = "[CPython JIT]",
                                .role = ROLE_PLUMBING};
    return profile_add_bare_frame(profile, &function);
}

static void interleave(void *opaque, struct profile *profile, const struct interpreted_stack *stack,
                       placed_frames *placed)
{
    struct state *state = opaque;
    struct python_interleaving *interleaving = &state->interleaving;
    python_interleave(interleaving, stack);
    for (size_t native = 0; native <= stack->native_count; native++) {
        const struct python_span *span = native < stack->native_count
                                             ? &interleaving->spans.items[native]
                                             : &interleaving->outer;
        if (span->is_missing)
            vector_push(placed, (struct placed_frame){.native = native});
        for (size_t i = span->first; i < span->end; i++) {
            struct python_entry entry = python_entries(stack)[i];
            if (entry.kind == PYTHON_RUN)
                continue;
            if (span->lacks_line && i == span->first)
                entry.kind = PYTHON_COMPILED_FRAME;
            frame_id frame = entry.kind == PYTHON_BROKEN_RUN
                                 ? 0
                                 : python_codes_frame(&state->codes, profile, &entry);
            vector_push(placed, (struct placed_frame){.native = native, .frame = frame});
        }
        if (span->is_jit)
            vector_push(placed, (struct placed_frame){
                                    native, jit_frame(profile, &stack->natives[native]), true});
    }
}

static bool expire(void *state)
{
    return python_codes_expire(&((struct state *)state)->codes);
}

static void forget_ids(void *state)
{
    python_codes_forget_frames(&((struct state *)state)->codes);
}

static void free_state(void *opaque)
{
    struct state *state = opaque;
    python_codes_free(&state->codes);
    python_interleaving_free(&state->interleaving);
}

const struct interpreter_row python_interpreter_row = {
    .language = "Python",
    .versions = "CPython " PYTHON_VERSIONS_TEXT,
    .file_hint = "python",
    .command_hints = {"python", "pytest", ".py"},
    .missing_frames = GAP_PYTHON_MISSING,
    .state_size = sizeof(struct state),
    .find = python_interpreter_of,
    .has_started = python_has_started,
    .take_record = take_record,
    .interleave = interleave,
    .expire = expire,
    .forget_ids = forget_ids,
    .free_state = free_state,
};
