#include "session.h"

#include "interpose.h"
#include "libraries.h"
#include "sample.h"
#include "signals.h"
#include "timers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SETTLE_NAPS_MAX = 500,
};

static struct agent_memory *_Atomic shared;
static atomic_int holders;
static struct agent_invitation invited;
static pid_t joined_pid;
static bool excludes_forks;
static bool recorder_is_silent; /* it was killed or stopped, so waiting for it is in vain */

struct agent_memory *session_hold(void)
{
    holders++;
    struct agent_memory *memory = shared;
    if (!memory)
        holders--;
    return memory;
}

void session_release(void)
{
    holders--;
}

bool session_is_active(void)
{
    struct agent_memory *memory = session_hold();
    if (!memory)
        return false;
    bool active = !memory->stopped;
    session_release();
    return active;
}

static uint64_t nanoseconds_in(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_usec * 1000;
}

static int introduce_process(enum agent_origin origin, int file)
{
    int maps = (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    struct agent_hello hello = {.origin = origin,
                                .user_time = nanoseconds_in(usage.ru_utime),
                                .system_time = nanoseconds_in(usage.ru_stime),
                                .sees_new_threads = is_interposed()};
    int result = say_hello(&invited, hello, file, maps);
    if (maps >= 0)
        syscall(SYS_close, maps);
    return result;
}

/* `inherited` is the parent's memory, or NULL. */
static int share_memory(enum agent_origin origin, const struct agent_memory *inherited)
{
    void *mapped;
    int file = shared_memory_make(AGENT_MEMORY_NAME, sizeof *inherited, &mapped);
    if (file < 0)
        return file;
    struct agent_memory *memory = mapped;
    if (inherited && inherited->has_python) {
        memory->python = inherited->python;
        memory->has_python = true;
    }
    int result = introduce_process(origin, file);
    close(file);
    if (result) {
        munmap(memory, sizeof *memory);
        return result;
    }
    joined_pid = getpid();
    recorder_is_silent = false;
    shared = memory;
    return 0;
}

/* A child has neither its parent's other threads nor any of its timers. */
static void join_after_fork(void)
{
    int saved = errno;
    struct agent_memory *inherited = atomic_exchange(&shared, NULL);
    holders = 0;
    sample_reset_after_fork();
    signals_reset_after_fork();
    timers_reset_after_fork();
    if (inherited && !inherited->stopped && !excludes_forks &&
        share_memory(AGENT_FROM_FORK, inherited) == 0)
        timers_add_own_thread();
    if (inherited)
        munmap(inherited, sizeof *inherited);
    errno = saved;
}

int session_join(const struct agent_invitation *invitation, enum agent_origin origin)
{
    static bool prepared;
    if (!prepared) {
        if (!sample_prepare() || !timers_prepare() || !call_after_fork(join_after_fork))
            return -ENOMEM;
        libraries_prepare();
        prepared = true;
    }
    invited = *invitation;
    int result = share_memory(origin, NULL);
    if (result)
        return result;
    signals_take();
    result = timers_start(invitation);
    if (result)
        session_leave();
    return result;
}

void session_leave(void)
{
    timers_stop();
    struct agent_memory *memory = atomic_exchange(&shared, NULL);
    if (!memory)
        return;
    while (holders)
        nap();
    timers_stop(); /* a handler may have added one meanwhile */
    memory->has_left = true;
    memory->lost_signal = !signals_give_back();
    munmap(memory, sizeof *memory);
}

const struct agent_invitation *session_invitation(void)
{
    return &invited;
}

void session_exclude_forks(void)
{
    excludes_forks = true;
}

void session_settle(bool always)
{
    /* The child of vfork() shares all of this, but none of it is its own. */
    struct agent_memory *memory = getpid() == joined_pid ? session_hold() : NULL;
    if (!memory)
        return;
    int saved = errno;
    for (int naps = 0; !recorder_is_silent && !memory->stopped; naps++) {
        if (always ? memory->known_libraries != 0
                   : memory->head == memory->tail || memory->known_libraries == libraries_count())
            break;
        recorder_is_silent = naps == SETTLE_NAPS_MAX;
        nap();
    }
    errno = saved;
    session_release();
}
