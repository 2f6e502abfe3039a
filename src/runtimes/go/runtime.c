/*
 * Go's row in the table of runtimes. Its unwind tables are often stripped, and know nothing of
 * roots or of switches between stacks. Frame pointers lead across those, and Go's own table of
 * functions tells where a frame is not linked.
 */
#include "runtimes/runtime.h"

#include "base/system.h"
#include "symbols/elf/go_functions.h"

static bool is_source_file(const char *path)
{
    return ends_with(path, ".go");
}

static void *open_image(struct binary *binary)
{
    return go_functions_new(binary);
}

static void close_image(void *functions)
{
    go_functions_free(functions);
}

static bool knows_frame(const void *functions, uint64_t address)
{
    return go_functions_find(functions, address, &(struct go_function){0});
}

/* These leave a goroutine for the scheduler, and it may be running elsewhere by now. */
static const char *const departures[] = {"runtime.mcall", "runtime.morestack", "gogo"};
/* A signal handler makes the interrupted code seem to have called these. */
static const char *const injected[] = {"runtime.asyncPreempt", "runtime.sigpanic0",
                                       "runtime.sigpanic"};

static void plan_by_depth(const struct step *step, uint32_t depth, struct step_plan *plan)
{
    const struct architecture *architecture = step->architecture;
    const struct registers *registers = &step->position->registers;
    uint32_t size = depth + architecture->word_size;
    /* A prologue or an epilogue may have the room, while the register is the caller's. */
    bool is_saved = depth && (step->position->is_return ||
                              registers->value[architecture->frame_pointer] -
                                      registers->value[architecture->stack_pointer] - size >
                                  UINT16_MAX);
    step_plan_add_size(plan, size, is_saved ? 2U * architecture->word_size : 0);
}

static void correct_step(const struct step *step, struct step_plan *plan)
{
    const struct position *position = step->position;
    struct go_function function;
    if (!go_functions_find(step->image_state,
                           position->registers.pc - position->region.bias - position->is_return,
                           &function))
        return;
    bool is_at_entry = !position->is_return && !function.depth;
    *plan = (struct step_plan){
        .is_root =
            function.is_outermost || equals_any(function.name, departures, COUNT_OF(departures)),
        .is_trusted = true,
        .may_switch_stacks = function.switches_stacks,
        .caller_was_interrupted = equals_any(function.name, injected, COUNT_OF(injected)),
    };
    if (step->architecture->link_register) {
        if (!function.switches_stacks && position->site && position->site->kind == SITE_DESCRIBED)
            step_plan_add(plan, STEP_BY_TABLE);
    } else if (function.has_depth && (!function.switches_stacks || is_at_entry)) {
        plan_by_depth(step, function.depth, plan);
    }
    if (!plan->count || function.switches_stacks)
        step_plan_add(plan, STEP_BY_FRAME_POINTER);
}

const struct runtime go_runtime = {
    .name = "Go",
    .kind = CODE_NATIVE,
    .is_source_file = is_source_file,
    .open_image = open_image,
    .close_image = close_image,
    .knows_frame = knows_frame,
    .two_stacks_section = ".go.buildinfo",
    .correct_step = correct_step,
};
