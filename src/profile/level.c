#include "profile/level.h"

#include "base/system.h"
#include "profile/wait.h"

bool levels_of_stack(const struct profile *profile, stack_id stack, level_list *levels)
{
    const struct stack *stacks = profile->stacks.items;
    size_t count = 0;
    for (stack_id id = stack; id && count <= LEVELS_MAX; id = stacks[id].caller)
        count += max_u64(profile->frames.items[stacks[id].frame].location_count, 1);
    levels->count = 0;
    if (count > LEVELS_MAX)
        return false;
    vector_resize(levels, count);
    for (stack_id id = stack; id; id = stacks[id].caller) {
        const struct frame *frame = &profile->frames.items[stacks[id].frame];
        for (uint32_t depth = (uint32_t)max_u64(frame->location_count, 1); depth-- > 0;)
            levels->items[--count] = (struct level){
                .frame = stacks[id].frame,
                .inline_depth = depth,
                .function = frame->location_count ? frame->locations[depth].function : 0,
            };
    }
    return true;
}

bool fail_too_deep(struct error *error)
{
    return fail(error, "No thread has such a stack. Check that the file is not damaged.",
                "a stack has more than %d frames", LEVELS_MAX);
}

bool is_c_library(const char *module_name)
{
    static const char *const prefixes[] = {"libc.",       "libc-",       "libm.", "libm-",
                                           "libpthread.", "libpthread-", "ld-",   "[vdso]"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(module_name, prefixes[i]))
            return true;
    return false;
}

/* Whether interpreter code that ends up in this function was only on its way to call it. */
static bool is_call_target(const struct profile *profile, const struct function *function)
{
    if (function->kind == CODE_PYTHON)
        return true;
    return function->kind == CODE_NATIVE && !function->gap && !wait_named(function->name) &&
           !is_c_library(profile->modules.items[function->module].name);
}

/* Hides the nameless interpreter code that lies between a caller and what it really calls. */
static void hide_call_paths(const struct profile *profile, level_list *levels)
{
    const struct function *callee = NULL; /* not judged yet */
    bool leads_on = false;
    for (size_t i = levels->count; i-- > 0;) {
        struct level *level = &levels->items[i];
        const struct function *function = &profile->functions.items[level->function];
        if (function->role == ROLE_ANONYMOUS) {
            leads_on = callee ? is_call_target(profile, TAKE(callee)) : leads_on;
            level->hidden |= leads_on;
        } else if ((function->role == ROLE_ORDINARY || function->role == ROLE_GLUE) &&
                   !level->inline_depth) {
            callee = function;
        }
    }
}

static bool is_hidden_under(const struct frame *visible_caller, enum function_role role)
{
    bool under_python = visible_caller->kind == CODE_PYTHON;
    return role == ROLE_PLUMBING || role == ROLE_GLUE || (role == ROLE_HELPER && under_python) ||
           (role == ROLE_ANONYMOUS && under_python && !(visible_caller->flags & FRAME_CALLING));
}

bool profile_has_interpreter(const struct profile *profile)
{
    vector_for_each (function, &profile->functions)
        if (function->role != ROLE_ORDINARY)
            return true;
    return false;
}

void levels_hide_interpreter(const struct profile *profile, level_list *levels)
{
    hide_call_paths(profile, levels);
    frame_id visible_caller = 0;
    bool inside_plumbing = false;
    vector_for_each (level, levels) {
        enum function_role role = profile->functions.items[level->function].role;
        inside_plumbing = role == ROLE_PLUMBING || (inside_plumbing && level->inline_depth);
        level->hidden |=
            inside_plumbing || is_hidden_under(&profile->frames.items[visible_caller], role);
        if (!level->hidden)
            visible_caller = level->frame;
    }
}

const char *function_origin(const struct profile *profile, const struct function *function)
{
    return function->kind == CODE_PYTHON ? function->file
                                         : profile->modules.items[function->module].path;
}
