/*
 * The hooks in a region. libstackwell.so loads this library late, so the program's calls of the
 * hooks are bound to the C library's own by then, and are redirected for as long as it lasts.
 */
#include "calls/hooks/ticks.h"
#include "calls/python/start.h"
#include "calls/session/join.h"
#include "calls/session/questions.h"
#include "calls/tree/thread_slots.h"
#include "common/companion.h"
#include "common/got_patching.h"

#include <dlfcn.h>
#include <errno.h>

static struct redirection hooks[] = {
    {.name = "__cyg_profile_func_enter"},
    {.name = "__cyg_profile_func_exit"},
    {.name = "mcount"},
    {.name = "_mcount"},
    {.name = "__fentry__"},
};
#define HOOK_COUNT (sizeof hooks / sizeof *hooks)

static bool is_sandboxed;

static void find_hooks(void)
{
    static bool has_looked;
    Dl_info own;
    void *library =
        !has_looked && dladdr(hooks, &own) ? dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    for (size_t i = 0; library && i < HOOK_COUNT; i++) {
        hooks[i].real = dlsym(RTLD_NEXT, hooks[i].name);
        hooks[i].own = hooks[i].real ? dlsym(library, hooks[i].name) : NULL;
    }
    has_looked = true;
}

static void leave(void)
{
    python_end_region();
    if (link_check())
        link_leave(0);
    struct redirection back[HOOK_COUNT];
    for (size_t i = 0; i < HOOK_COUNT; i++)
        back[i] = (struct redirection){hooks[i].name, hooks[i].real, hooks[i].own};
    if (!is_sandboxed)
        redirect_everywhere(back, HOOK_COUNT);
}

static int join(const struct agent_invitation *invitation, enum agent_origin origin)
{
    find_hooks();
    link_begin_epoch();
    threads_retire();
    ticks_allow();
    is_sandboxed = false;
    int result = link_join_region(invitation, origin, -1);
    return result ?: redirect_everywhere(hooks, HOOK_COUNT) ? 0 : -EPERM;
}

static bool share_limit(enum agent_withdrawal withdrawal)
{
    (void)withdrawal;
    stackwell_calls_state_fact(CALLS_SHARED_LIMIT);
    return false;
}

/* libstackwell.so has read the filter, and we have not. */
static void leave_for_sandbox(void)
{
    is_sandboxed = true;
    if (link_check())
        link_leave(CALLS_LEFT_SANDBOX);
}

static void forget_unloaded(void)
{
    if (link_check())
        functions_retire_unloaded();
}

EXPORTED const struct companion stackwell_companion = {
    .join = join,
    .leave = leave,
    .withdraw = share_limit,
    .is_active = stackwell_calls_active,
    .before_sandbox = leave_for_sandbox,
    .after_unload = forget_unloaded,
    .hook_python = python_begin_region,
};
