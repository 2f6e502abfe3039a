/*
 * The agent withdraws when the program locks all its memory or sets a limit that is low. It stands
 * in front of mlockall(), setrlimit() and prlimit() for that.
 */
#include "common/stand_in_stack.h"
#include "sampler/base/libc.h"
#include "sampler/base/low_limit.h"
#include "sampler/session/session.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static void make_room(void)
{
    if (session_withdraw(AGENT_WITHDRAWN_FROM_MEMORY))
        stand_in_stack_release(real_functions()->sigaltstack);
}

/* Passes on the result of a call that may have set a limit of this process. */
static int after_setting(int result, int resource)
{
    if (result == 0 && (resource == RLIMIT_AS || resource == RLIMIT_DATA) && session_is_active() &&
        memory_limit_is_low())
        make_room();
    return result;
}

/* By these names, since the headers turn some of them into others. */
EXPORTED int own_setrlimit(int resource, const void *limit) __asm__("setrlimit");
EXPORTED int own_setrlimit64(int resource, const void *limit) __asm__("setrlimit64");
EXPORTED int own_prlimit(pid_t pid, int resource, const void *limit, void *old) __asm__("prlimit");
EXPORTED int own_prlimit64(pid_t pid, int resource, const void *limit,
                           void *old) __asm__("prlimit64");

static __typeof__(own_setrlimit) *real_setrlimit;
static __typeof__(own_prlimit) *real_prlimit;

/* Early, since the functions may be called between fork() and exec, where dlsym() must not. */
__attribute__((constructor(101))) static void look_up(void)
{
    real_setrlimit = find_real("setrlimit");
    real_prlimit = find_real("prlimit");
}

int own_setrlimit(int resource, const void *limit)
{
    if (!real_setrlimit)
        look_up();
    return after_setting(real_setrlimit(resource, limit), resource);
}

int own_prlimit(pid_t pid, int resource, const void *limit, void *old)
{
    if (!real_prlimit)
        look_up();
    int result = real_prlimit(pid, resource, limit, old);
    return limit ? after_setting(result, resource) : result;
}

int own_prlimit64(pid_t pid, int resource, const void *limit, void *old)
{
    int result = (int)syscall(SYS_prlimit64, pid, resource, limit, old);
    return limit ? after_setting(result, resource) : result;
}

int own_setrlimit64(int resource, const void *limit)
{
    return own_prlimit64(0, resource, limit, NULL);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
EXPORTED int mlockall(int flags)
{
    make_room();
    return (int)syscall(SYS_mlockall, flags);
}
