#include "sources/probes/calls/callers.h"

#include "base/hash.h"
#include "profile/gap.h"

enum {
    DEPTH_MAX = 2000,
    STACKS_MAX = 1 << 20,
};

/* As from the function's first instruction. The first frame is the function's own. */
static enum gap unwind_from_entry(struct caller_finder *finder, const struct entry_point *entry,
                                  const struct call_record *record, struct cursor stack)
{
    const struct architecture *architecture = architecture_of_host();
    struct capture capture = {.moment = {record->time, record->pid, record->tid, CPU_UNKNOWN},
                              .flags = CAPTURE_HAS_USER,
                              .memory.copies = {stack}};
    struct registers *registers = &capture.registers;
    register_set(registers, architecture->program_counter, entry->function->start + entry->bias);
    register_set(registers, architecture->stack_pointer, stack.origin);
    register_set(registers, architecture->frame_pointer, record->frame_pointer);
    if (architecture->link_register)
        register_set(registers, architecture->link_register, record->return_address);
    capture_set_architecture(&capture, architecture);
    return resolver_unwind(finder->sums->resolver, &capture, &finder->frames);
}

frame_id find_direct_caller(struct caller_finder *finder, const struct entry_point *entry,
                            const struct call_record *record)
{
    struct cursor slot = cursor_over(&record->return_address, return_slot_size);
    slot.origin = (record->frame & ~UINT64_C(15)) - return_slot_size;
    unwind_from_entry(finder, entry, record, slot);
    return finder->frames.count > 1 ? finder->frames.items[1].frame
                                    : profile_add_gap(finder->sums->profile, GAP_NO_RULES);
}

/* Whether a call that is open at the same frame has jumped to this one. */
static struct open_call *find_jumper(struct process_calls *calls, const struct open_call *call)
{
    struct open_call *jumper = open_call_at(calls, call->frame);
    if (!jumper || jumper->return_address != call->return_address)
        return NULL;
    for (struct open_call *earlier = jumper; earlier && earlier->frame == call->frame;
         earlier = earlier->parent) {
        if (earlier->function != call->function)
            continue;
        /* It has been left unseen, or functions jump to each other in a circle. */
        pairing_abandon(calls, earlier);
        return NULL;
    }
    const struct probed_function *function = jumper->function;
    return (function->may_escape && !jumper->may_have_ended) ||
                   function_jumps_to(function, call->function->start + call->bias - jumper->bias)
               ? jumper
               : NULL;
}

/* How a call was reached from its parent: by the frames from the second up to `last`. */
struct path {
    struct open_call *parent;
    size_t last;
    bool is_whole; /* the last is at the parent's own frame */
};

/* An open call is still there if its frame has the same return address. */
static struct path follow_window(struct caller_finder *finder, struct process_calls *calls,
                                 const struct entry_point *entry, const struct call_record *record,
                                 const struct call_window *window, uint64_t *covered)
{
    struct cursor stack = cursor_over(window->bytes, window->size);
    stack.origin = window->origin;
    enum gap gap = unwind_from_entry(finder, entry, record, stack);
    const struct unwound_frame *frames = finder->frames.items;
    uint64_t shift = record->frame - (window->origin + return_slot_size);
    size_t count = finder->frames.count;
    for (size_t i = 1; i + 1 < count; i++) {
        *covered = frames[i].top + shift;
        struct open_call *open = open_call_at(calls, *covered);
        if (open && open->return_address == frames[i + 1].return_address)
            return (struct path){open, i, true};
    }
    if (gap == GAP_NONE)
        *covered = UINT64_MAX;
    return (struct path){.last = count > 1 ? count - 1 : 0};
}

static struct path find_path(struct caller_finder *finder, struct process_calls *calls,
                             const struct entry_point *entry, const struct call_record *record,
                             const struct call_window *window)
{
    uint64_t covered = record->frame;
    struct path path = {0};
    if (window)
        path = follow_window(finder, calls, entry, record, window, &covered);
    if (path.parent || !(record->flags & PROBE_MAY_BE_NESTED))
        return path;
    /* The window was too short to tell. */
    struct open_call *open = open_call_of_thread(calls, record->tid);
    while (open && open->frame <= covered)
        open = open->parent;
    if (open && open->frame - record->frame <= NESTING_REACH)
        path.parent = open;
    return path;
}

static uint64_t bit_of(const struct probed_function *function)
{
    return UINT64_C(1) << hash_mix(0, (uintptr_t)function) % 64;
}

static bool is_recursive(const struct open_call *call)
{
    for (const struct open_call *outer = call->parent;
         outer && outer->ancestry & bit_of(call->function); outer = outer->parent)
        if (outer->is_in_recursion || outer->function == call->function)
            return true;
    return call->parent && call->parent->is_in_recursion;
}

/*
 * The stack of the code that makes the call. Where that is the parent, it stands at the line of the
 * call, but not in a recursion, whose paths would double at each level.
 */
static stack_id stack_of_callers(struct caller_finder *finder, const struct path *path,
                                 const struct known_caller *caller, struct open_call *call)
{
    struct profile *profile = finder->sums->profile;
    const struct open_call *parent = path->parent;
    const struct unwound_frame *frames = finder->frames.items;
    uint64_t outermost = path->last ? frames[path->last].return_address : call->return_address;
    bool ends_in_parent = function_owns(parent->function, outermost - 1 - parent->bias);
    size_t count = max_u64(path->last, 1);
    stack_id stack = parent->stack;
    if (ends_in_parent && call->is_in_recursion)
        count--;
    else if (ends_in_parent)
        stack = profile->stacks.items[stack].caller;
    else if (!path->is_whole)
        stack = profile_add_stack(profile, stack, profile_add_gap(profile, GAP_STACK_CUT));
    call->depth += (uint32_t)count - (ends_in_parent && !call->is_in_recursion);
    for (size_t i = count; i > 0; i--)
        stack = profile_add_stack(profile, stack, i > 1 ? frames[i].frame : caller->frame);
    return stack;
}

static stack_id under_fold(struct profile *profile, frame_id caller)
{
    return profile_add_stack(
        profile, profile_add_stack(profile, 0, profile_add_gap(profile, GAP_CALLERS_FOLDED)),
        caller);
}

static void trace_timeline(struct profile *profile, const struct entry_point *entry,
                           struct open_call *call)
{
    const struct open_call *parent = call->parent;
    call->traced_depth = parent ? parent->traced_depth + 1 : 0;
    stack_id callers = parent ? parent->traced_stack : 0;
    if (call->traced_depth > DEPTH_MAX)
        callers = under_fold(profile, profile->stacks.items[callers].frame);
    call->traced_stack = profile_add_stack(profile, callers, entry->frame);
}

void find_place_of_call(struct caller_finder *finder, struct process_calls *calls,
                        const struct entry_point *entry, struct known_caller *caller,
                        const struct call_record *record, const struct call_window *window,
                        struct open_call *call)
{
    struct call_sums *sums = finder->sums;
    struct profile *profile = sums->profile;
    struct open_call *jumper = find_jumper(calls, call);
    struct path path =
        jumper ? (struct path){.parent = jumper} : find_path(finder, calls, entry, record, window);
    const struct open_call *parent = call->parent = path.parent;
    call->ancestry = (parent ? parent->ancestry : 0) | bit_of(call->function);
    call->is_in_recursion = is_recursive(call);
    call->depth = parent ? parent->depth + 1 : 2;
    if (sums->tracing->timeline || sums->tracing->listener)
        trace_timeline(profile, entry, call);
    if (!parent) {
        if (!caller->stack)
            caller->stack = profile_add_stack(profile, profile_add_stack(profile, 0, caller->frame),
                                              entry->frame);
        call->stack = caller->stack;
        return;
    }
    stack_id callers;
    if (parent->depth > DEPTH_MAX || profile->stacks.count > STACKS_MAX)
        callers = under_fold(profile,
                             jumper ? profile->stacks.items[jumper->stack].frame : caller->frame);
    else
        callers = jumper ? jumper->stack : stack_of_callers(finder, &path, caller, call);
    call->stack = profile_add_stack(profile, callers, entry->frame);
}
