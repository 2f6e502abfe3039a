#include "runtimes/jit/unwinding.h"

#include "base/system.h"

/* While a list lags or is missing, the instructions tell how to unwind what it lacks. */
static bool examines_code(const struct jit_process *process)
{
    return process->runtime && process->runtime->has_plain_frames && process->has_facts &&
           !process->all_code_is_listed && architecture_of_host()->find_frame_shapes;
}

static const struct frame_shape *unlisted_shape(struct jit_process *process, uint64_t address,
                                                bool is_return)
{
    return examines_code(process)
               ? live_code_shape(&process->live_code, architecture_of_host(), address, is_return)
               : NULL;
}

void jit_describe_code(struct jit_process *process, uint64_t address, uint64_t time,
                       struct code_region *region)
{
    const struct runtime *runtime = process->runtime;
    const struct image *image = region->image;
    if (image && image->file.binary && !(runtime && runtime->has_code_in_files))
        return;
    if (region->table) {
        const struct site *site = unwind_table_site(region->table, address - region->bias, false);
        if (site->kind != SITE_NO_RULES && site->kind != SITE_INFERRED)
            return;
    }
    const char *path = image ? process->table->profile->modules.items[image->module].path : "";
    bool is_in_foreign_file = runtime && runtime->files && ends_with(path, runtime->file_suffix);
    region->is_generated |= is_in_foreign_file;
    process->runs_generated_code |= region->is_generated;
    process->may_wait = process->table->may_wait;
    jit_process_catch_up(process, time);
    process->may_wait = false;
    region->piece = jit_process_find(process, address, time);
    if (!region->piece && is_in_foreign_file && jit_process_list_file(process, path, region->bias))
        region->piece = jit_process_find(process, address, time);
    region->needs_plan = true;
    if (!region->piece && region->is_generated && process->has_facts &&
        (!runtime || examines_code(process)))
        region->code = live_code_excerpt(&process->live_code, address + 1);
    if (!region->piece)
        return;
    region->is_generated = true;
    region->table = NULL;
    region->code = region->piece->code;
}

/* Of a thread that is read while it is blocked, it may be unknown. */
static bool knows_frame_pointer(const struct step *step)
{
    return step->position->registers.known >> step->architecture->frame_pointer & 1;
}

static void plan_by_shape(const struct step *step, struct step_plan *plan)
{
    const struct frame_shape *shape = step->shape;
    if (shape && shape->size && !(shape->is_linked && knows_frame_pointer(step)))
        step_plan_add_size(plan, shape->size, shape->saved_at);
    step_plan_add(plan, STEP_BY_FRAME_POINTER);
}

/* A survey decodes all of a function, which costs more than all its samples do. */
static bool needs_survey(const struct jit_process *process, const struct step *step)
{
    const struct runtime *runtime = process ? process->runtime : NULL;
    return !runtime || !runtime->calls_from_linked_frame || !step->position->is_return ||
           !knows_frame_pointer(step) || !runtime->calls_from_linked_frame(process, step);
}

static const struct frame_shape *shape_at(struct jit_process *process, const struct step *step)
{
    const struct position *position = step->position;
    const struct code_region *region = &position->region;
    if (region->piece)
        return needs_survey(process, step)
                   ? jit_piece_shape(region->piece, step->architecture, position->registers.pc)
                   : NULL;
    const struct frame_shape *shape =
        process && region->is_generated
            ? unlisted_shape(process, position->registers.pc, position->is_return)
            : NULL;
    return shape && (shape->size || shape->is_linked) ? shape : NULL;
}

/* In a prologue or an epilogue, the frame pointer is the caller's. */
static void plan_for_unlinked_leaf(struct live_code *code, const struct step *step,
                                   struct step_plan *plan)
{
    const struct architecture *architecture = step->architecture;
    if (step->position->is_return || !architecture->unlinked_shape)
        return;
    uint64_t address = step->position->registers.pc;
    struct code_place place = {.code = live_code_excerpt(code, address), .address = address};
    struct frame_shape shape = architecture->unlinked_shape(&place);
    plan->doubts_frame_pointer |= !place.code.size;
    if (shape.size)
        plan->attempts[plan->count++] =
            (struct step_attempt){.way = STEP_BY_SIZE, .shape = shape, .is_certain = true};
}

/* Only some runtimes are known to keep frame pointers. Numba and CPython's JIT do not. */
static void plan_for_unlisted(struct jit_process *process, const struct address_space *space,
                              const struct step *step, struct step_plan *plan)
{
    const struct position *position = step->position;
    const struct region *region =
        address_space_find(space, position->registers.pc - position->is_return);
    plan->doubts_frame_pointer = !process->runtime || process->may_omit_frame_pointers;
    if (!process->has_facts || !region || examines_code(process))
        return;
    if (process->runtime) {
        plan_for_unlinked_leaf(&process->live_code, step, plan);
        return;
    }
    struct step_attempt attempt =
        live_code_step(&process->live_code, (struct address_range){region->start, region->end},
                       position->registers.pc, position->is_return);
    if (attempt.rules)
        plan->attempts[plan->count++] = attempt;
}

/* Other listed code, such as the JVM's stubs, is taken to keep frame pointers. */
static bool may_be_unlinked(const struct jit_process *process, const struct jit_piece *piece,
                            const struct frame_shape *shape)
{
    if (shape && shape->is_linked)
        return false;
    bool is_method = piece->name.signature.size;
    /* Up to 3.13, the trampolines of `python -X perf` have none. */
    return piece->name.is_trampoline || (is_method && process->may_omit_frame_pointers);
}

void jit_plan_step(struct jit_process *process, const struct address_space *space,
                   const struct architecture *architecture, const struct position *position,
                   const struct jit_piece *callee, struct step_plan *plan)
{
    const struct code_region *region = &position->region;
    const struct image *image = region->image;
    struct step step = {
        .architecture = architecture,
        .position = position,
        .callee = callee,
        .image_state = image ? image->runtime_state : NULL,
        .all_code_is_listed = process && jit_process_lists_all_of(process, image, region->bias),
    };
    step.shape = shape_at(process, &step);
    if (process && region->is_generated && !region->piece)
        plan_for_unlisted(process, space, &step, plan);
    else if (process && region->piece)
        plan->doubts_frame_pointer = may_be_unlinked(process, region->piece, step.shape);
    if (region->is_generated)
        plan_by_shape(&step, plan);
    else
        step_plan_add(plan, STEP_BY_TABLE);
    const struct runtime *runtime = image && image->runtime_state ? image->runtime
                                    : process                     ? process->runtime
                                                                  : NULL;
    if (runtime && runtime->correct_step)
        runtime->correct_step(&step, plan);
}

bool jit_may_lack_caller(struct jit_process *process, const struct native_frame *native)
{
    if (native->is_return || native->way != STEP_BY_FRAME_POINTER ||
        native->stack_high == native->stack_low)
        return false;
    if (native->piece)
        return !native->piece->code.size && examines_code(process);
    const struct frame_shape *shape =
        unlisted_shape(process, native->address + native->bias, false);
    return shape && !shape->is_linked && !shape->saved_at;
}
