#include "calls/base/space_limits.h"

#include "calls/base/link.h"
#include "common/seccomp.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* For the index of functions, and the trees of some threads. */
    PRIVATE_ROOM = 8 << 20,
    /*
     * A limit that we have raised ends in this mark, so that it is still known after an exec. The
     * kernel counts in pages, and the shells in kilobytes.
     */
    LIMIT_MARK = 0x2a7,
    LIMIT_MARK_MASK = 0x3ff,
    SHARE_INVERSE_MIN = 4,
};

static bool are_shared;

/* 0 for a resource that we do not take from. */
static uint64_t room_in(int resource)
{
    if (!trace_link.mode || trace_link.region_life ||
        (resource != RLIMIT_AS && resource != RLIMIT_DATA))
        return 0;
    uint64_t shared = resource == RLIMIT_AS ? calls_memory_size(trace_link.mode) : 0;
    return (shared + PRIVATE_ROOM) & ~(uint64_t)LIMIT_MARK_MASK;
}

static bool is_raised(uint64_t limit, uint64_t room)
{
    return (limit & LIMIT_MARK_MASK) == LIMIT_MARK && limit > room;
}

static uint64_t raised(uint64_t limit, uint64_t room)
{
    return limit >= INT64_MAX ? limit : (limit & ~(uint64_t)LIMIT_MARK_MASK) + room + LIMIT_MARK;
}

static uint64_t lowered(uint64_t limit, uint64_t room)
{
    return is_raised(limit, room) ? limit - room - LIMIT_MARK : limit;
}

/* Only root can raise a hard limit. */
static bool set_raised(int resource, struct rlimit wanted, struct rlimit *old)
{
    uint64_t room = room_in(resource);
    struct rlimit limit = {raised(wanted.rlim_cur, room), raised(wanted.rlim_max, room)};
    if (syscall(SYS_prlimit64, 0, resource, &limit, old) == 0)
        return true;
    limit.rlim_max = wanted.rlim_max;
    return errno == EPERM && limit.rlim_cur <= limit.rlim_max &&
           syscall(SYS_prlimit64, 0, resource, &limit, old) == 0;
}

static bool make_room_in(int resource)
{
    uint64_t room = room_in(resource);
    struct rlimit limit;
    if (syscall(SYS_prlimit64, 0, resource, NULL, &limit) != 0 || limit.rlim_cur >= INT64_MAX ||
        is_raised(limit.rlim_cur, room))
        return true;
    limit.rlim_max = lowered(limit.rlim_max, room);
    if (set_raised(resource, limit, NULL))
        return true;
    are_shared = true;
    return limit.rlim_cur / SHARE_INVERSE_MIN >= room;
}

bool space_limits_make_room(void)
{
    return make_room_in(RLIMIT_AS) && make_room_in(RLIMIT_DATA);
}

bool space_limits_are_shared(void)
{
    return are_shared;
}

/* By these names, since the headers turn some of them into others. All processes here are 64-bit.
 */
EXPORTED int own_prlimit(pid_t pid, int resource, const struct rlimit *limit,
                         struct rlimit *old) __asm__("prlimit");
EXPORTED int own_setrlimit(int resource, const struct rlimit *limit) __asm__("setrlimit");
EXPORTED int own_getrlimit(int resource, struct rlimit *limit) __asm__("getrlimit");
EXPORTED __typeof__(own_prlimit) own_prlimit64 __asm__("prlimit64")
    __attribute__((alias("prlimit")));
EXPORTED __typeof__(own_setrlimit) own_setrlimit64 __asm__("setrlimit64")
    __attribute__((alias("setrlimit")));
EXPORTED __typeof__(own_getrlimit) own_getrlimit64 __asm__("getrlimit64")
    __attribute__((alias("getrlimit")));

int own_prlimit(pid_t pid, int resource, const struct rlimit *limit, struct rlimit *old)
{
    uint64_t room = room_in(resource);
    int saved = errno;
    bool is_ours = room && limit && trace_link.memory &&
                   (!pid || (seccomp_allows(SYS_getpid) && pid == getpid()));
    bool is_set =
        is_ours && limit->rlim_cur <= limit->rlim_max && set_raised(resource, *limit, old);
    errno = saved;
    if (!is_set && syscall(SYS_prlimit64, pid, resource, limit, old) != 0)
        return -1;
    if (is_ours && !is_set)
        trace_link.memory->facts |= CALLS_SHARED_LIMIT;
    if (room && old)
        *old = (struct rlimit){lowered(old->rlim_cur, room), lowered(old->rlim_max, room)};
    return 0;
}

int own_setrlimit(int resource, const struct rlimit *limit)
{
    return own_prlimit(0, resource, limit, NULL);
}

int own_getrlimit(int resource, struct rlimit *limit)
{
    return own_prlimit(0, resource, NULL, limit);
}
