/* Stands in front of mlockall(), and locks all memory but ours. */
#include "calls/base/own_maps.h"
#include "calls/base/sandbox.h"
#include "calls/tree/thread_slots.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

struct search {
    uintptr_t from;
    struct own_range first; /* of ours that end after that */
};

static void consider(struct own_range range, void *context)
{
    struct search *search = context;
    if (range.start && range.end > search->from && range.start < search->first.start)
        search->first = range;
}

static struct own_range next_own_range(uintptr_t from)
{
    struct search search = {from, {UINTPTR_MAX, UINTPTR_MAX}};
    uintptr_t shared = (uintptr_t)trace_link.memory;
    consider((struct own_range){shared, shared + calls_memory_size(trace_link.mode)}, &search);
    consider(functions_range(), &search);
    threads_visit_ranges(consider, &search);
    return search.first;
}

struct locking {
    int flags; /* 0 to measure only */
    uint64_t size;
};

/* mlockall() too ignores the mappings that cannot be locked or filled. */
static bool lock_mapping(const struct own_mapping *mapping, void *context)
{
    struct locking *locking = context;
    uintptr_t page = (uintptr_t)getpagesize();
    for (uintptr_t start = mapping->start; start < mapping->end;) {
        struct own_range ours = next_own_range(start);
        uintptr_t end = ours.start < mapping->end ? ours.start : mapping->end;
        if (start < end && locking->flags & MCL_ONFAULT)
            syscall(SYS_mlock2, start, end - start, MLOCK_ONFAULT);
        else if (start < end && locking->flags)
            syscall(SYS_mlock, start, end - start);
        locking->size += start < end ? end - start : 0;
        start = ours.end < mapping->end ? (ours.end + page - 1) & -page : mapping->end;
    }
    return true;
}

static bool may_lock(uint64_t size)
{
    struct rlimit limit = {0};
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3] = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    return size <= limit.rlim_cur ||
           (sandbox_allows(SYS_capget) && syscall(SYS_capget, &header, capabilities) == 0 &&
            capabilities[0].effective >> CAP_IPC_LOCK & 1);
}

/* False if the kernel is to answer instead, as with the error for too much memory. */
static bool lock_program_only(int flags)
{
    struct locking locking = {0};
    if (!trace_link.memory || !(flags & MCL_CURRENT) ||
        flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) ||
        !sandbox_allows(flags & MCL_ONFAULT ? SYS_mlock2 : SYS_mlock) ||
        !sandbox_allows(SYS_prlimit64) || !own_maps_visit(lock_mapping, &locking) ||
        !may_lock(locking.size))
        return false;
    /* Only these two calls change what becomes of new mappings. */
    if (flags & MCL_FUTURE)
        syscall(SYS_mlockall, flags & ~MCL_CURRENT);
    else if (locks_new_mappings && sandbox_allows(SYS_munlockall))
        syscall(SYS_munlockall);
    locks_new_mappings = flags & MCL_FUTURE;
    locking.flags = flags;
    return own_maps_visit(lock_mapping, &locking);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
EXPORTED int mlockall(int flags)
{
    int saved = errno;
    bool is_done = lock_program_only(flags);
    errno = saved;
    if (!is_done && syscall(SYS_mlockall, flags) != 0)
        return -1;
    locks_new_mappings = flags & MCL_FUTURE;
    return 0;
}
