/* Starts and stops the sampling of the heap, for `record --memory` and for regions. */
#include "sampler/session/trigger.h"
#include "common/loaded_objects.h"
#include "common/seccomp.h"
#include "heap/base/interpreter.h"
#include "heap/hooks/allocator.h"
#include "heap/hooks/python.h"
#include "heap/hooks/sampling.h"
#include "heap/live/mappings.h"
#include "heap/live/records.h"
#include "heap/sampling/budget.h"
#include "sampler/session/session.h"

#include <dlfcn.h>
#include <errno.h>
#include <time.h>
#include <unistd.h>

/* Any sanitizer has it. One allocates while it starts, when it cannot serve our calls yet. */
extern void __sanitizer_set_report_path(const char *path)
    __attribute__((weak, visibility("default")));

static uint32_t facts;
static atomic_bool has_tried; /* to join */

static void clear(void)
{
    sites_clear();
    blocks_clear();
    mappings_clear();
}

static bool prepare(void)
{
    budget_reset();
    clear();
    return sites_prepare() && blocks_prepare() && mappings_prepare();
}

static void begin(void)
{
    sampling_begin();
    struct heap_memory *memory = (struct heap_memory *)connection_hold();
    if (!memory)
        return;
    memory->facts |= facts;
    connection_release();
}

static bool has_interpreter(void)
{
    for (const struct link_map *map = first_link_map(); map; map = map->l_next)
        if (exported_symbol(object_of_map(map), "_PyRuntime"))
            return true;
    return false;
}

/* Python's frames and allocators can be reached once the stackwell process has described it. */
static int start(const struct agent_invitation *invitation)
{
    (void)invitation;
    if (!allocator_is_preloaded() || has_interpreter())
        connection_settle(true);
    struct heap_memory *memory = (struct heap_memory *)connection_hold();
    if (memory) {
        python_keep_wrapped(memory);
        connection_release();
    }
    begin();
    return 0;
}

/* After a withdrawal, even madvise() may be forbidden. */
static void stop(struct agent_memory *memory)
{
    if (memory && !connection_is_held_by_caller() && !connection_is_sandboxed(false))
        clear();
}

static void release(void)
{
    sites_release();
    blocks_release();
    mappings_release();
}

/* The blocks that a child inherits stay its parent's. */
static void reset_after_fork(void)
{
    clear();
    budget_reset_after_fork();
}

static void note_exit(void)
{
    struct heap_memory *memory = !connection_is_sandboxed(false) && connection_is_own()
                                     ? (struct heap_memory *)connection_hold()
                                     : NULL;
    if (!memory)
        return;
    record_last_sizes(memory);
    memory->exited_at = time_on(CLOCK_MONOTONIC);
    connection_release();
}

const size_t connection_memory_size = sizeof(struct heap_memory);

const struct trigger trigger = {
    .prepare = prepare,
    .start = start,
    .stop = stop,
    .release = release,
    .reset_after_fork = reset_after_fork,
    .start_after_fork = begin,
    .before_exit = note_exit,
    .before_unload = interpreter_forget,
};

static void accept_invitation(void)
{
    if (has_tried || atomic_exchange(&has_tried, true))
        return;
    allocator_find();
    if (!allocator_is_preloaded() || !variable_named(HEAP_VARIABLE))
        return;
    int saved = errno;
    self.nesting++;
    facts = allocator_redirect();
    session_accept_invitation(HEAP_VARIABLE);
    /* Only the second call frees the message of a failed dlsym(). */
    while (dlerror())
        ;
    self.nesting--;
    errno = saved;
}

void after_sample(struct heap_memory *memory)
{
    python_keep_wrapped(memory);
}

/*
 * Other libraries' constructors run before ours, and what they allocate counts too. The C library
 * sets `environ` as it starts.
 */
bool before_candidate(bool is_mapping)
{
    if (environ && !__sanitizer_set_report_path && !is_mapping)
        accept_invitation();
    return has_tried;
}

__attribute__((constructor(102))) static void join_at_start(void)
{
    accept_invitation();
}

/* Without all of free()'s callers, blocks would seem to leak. */
static int join_region(const struct agent_invitation *invitation, enum agent_origin origin)
{
    self.nesting++;
    facts = allocator_redirect();
    int result = facts & HEAP_NOT_REDIRECTED ? -EPERM : session_join(invitation, origin);
    self.nesting--;
    return result;
}

static void leave_region(void)
{
    connection_settle(false);
    session_leave();
}

EXPORTED const struct companion stackwell_companion = {
    .join = join_region,
    .leave = leave_region,
    .withdraw = session_withdraw,
    .is_active = session_is_active,
    .before_sandbox = before_sandbox,
    .before_unload = session_before_unload,
    .before_exit = session_before_exit,
};
