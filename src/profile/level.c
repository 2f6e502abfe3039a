#include "profile/level.h"

#include "base/system.h"

#include <inttypes.h>

void levels_of_frame(const struct profile *profile, frame_id frame, level_list *levels)
{
    uint32_t count = frame_level_count(profile, frame);
    struct level *items = vector_reserve(levels, count);
    levels->count = count;
    const struct frame *row = &profile->frames.items[frame];
    for (uint32_t depth = 0; depth < count; depth++)
        items[depth] = (struct level){
            frame, depth, row->location_count ? row->locations[depth].function : 0, false};
}

bool fail_too_deep(struct error *error)
{
    return fail(error, "No thread has such a stack. Check that the file is not damaged.",
                "a stack has more than %d frames", LEVELS_MAX);
}

bool fail_too_large_a_tree(struct error *error, uint64_t limit)
{
    return fail(error, "No program makes such stacks. Check that the file is not damaged.",
                "the stacks make a call tree of more than %" PRIu64 " nodes", limit);
}

bool is_c_library(const char *module_name)
{
    static const char *const prefixes[] = {"libc.",       "libc-",       "libm.", "libm-",
                                           "libpthread.", "libpthread-", "ld-",   "[vdso]"};
    return starts_with_any(module_name, prefixes, COUNT_OF(prefixes));
}

/* Whether interpreter code that ends up in this function was only on its way to call it. */
static bool is_call_target(const struct profile *profile, const struct function *function)
{
    if (code_is_interpreted(function->kind) || function->synthetic == SYNTHETIC_COLLECTION)
        return true;
    return function->kind == CODE_NATIVE && !function->synthetic &&
           !is_c_library(profile->modules.items[function->module].name);
}

static bool ends_call_path(const struct function *function)
{
    return function->role != ROLE_PLUMBING && function->role != ROLE_HELPER &&
           function->role != ROLE_ANONYMOUS;
}

bool function_leads_on(const struct profile *profile, function_id id, bool callee_leads_on)
{
    const struct function *function = &profile->functions.items[id];
    return ends_call_path(function) ? is_call_target(profile, function) : callee_leads_on;
}

bool frame_heeds_callees(const struct profile *profile, frame_id frame)
{
    /* It is asked once for each callee, so a long list is not searched. */
    enum {
        SEARCHED_MAX = 32
    };
    if (frame_level_count(profile, frame) > SEARCHED_MAX)
        return true;
    const struct location *locations = profile->frames.items[frame].locations;
    for (uint32_t depth = frame_level_count(profile, frame); --depth > 0;)
        if (profile->functions.items[locations[depth].function].role == ROLE_ANONYMOUS)
            return true;
    return !ends_call_path(function_of_frame(profile, frame));
}

bool frame_may_be_hidden(const struct profile *profile, frame_id frame)
{
    const struct frame *row = &profile->frames.items[frame];
    for (uint32_t depth = 0; depth < row->location_count; depth++)
        if (profile->functions.items[row->locations[depth].function].role != ROLE_ORDINARY)
            return true;
    return false;
}

static enum caller_kind caller_kind_of(const struct profile *profile, frame_id frame)
{
    const struct frame *row = &profile->frames.items[frame];
    const struct function *function = function_of_frame(profile, frame);
    if (!frame)
        return CALLER_NONE;
    if (code_is_interpreted(row->kind))
        return row->flags & FRAME_CALLING ? CALLER_AT_CALL : CALLER_INTERPRETED;
    if (function->role == ROLE_METHOD)
        return CALLER_METHOD;
    return role_is_machinery(function->role) || function->synthetic == SYNTHETIC_COLLECTION
               ? CALLER_MACHINERY
               : CALLER_ORDINARY;
}

struct visible_caller visible_caller_of(const struct profile *profile, frame_id frame)
{
    return (struct visible_caller){caller_kind_of(profile, frame),
                                   function_of_frame(profile, frame)->module};
}

bool profile_has_interpreter(const struct profile *profile)
{
    vector_for_each (function, &profile->functions)
        if (function->role != ROLE_ORDINARY)
            return true;
    return false;
}

bool levels_hide_interpreter(const struct profile *profile, level_list *levels,
                             struct visible_caller caller, bool leads_on)
{
    bool inside_plumbing = false;
    bool is_shown = false;
    vector_for_each (level, levels) {
        const struct function *function = &profile->functions.items[level->function];
        inside_plumbing |= function->role == ROLE_PLUMBING;
        bool serves_method = function->role == ROLE_UNNAMED && caller.kind == CALLER_METHOD &&
                             caller.module == function->module;
        level->hidden |= inside_plumbing || serves_method ||
                         role_is_hidden(function->role, caller.kind, leads_on);
        if (!level->hidden && !is_shown && levels->count > 1)
            caller = visible_caller_of(profile, level->frame);
        is_shown |= !level->hidden;
    }
    return is_shown;
}

const char *function_origin(const struct profile *profile, const struct function *function)
{
    return code_is_interpreted(function->kind) ? function->file
                                               : profile->modules.items[function->module].path;
}
