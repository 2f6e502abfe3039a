#include "sampler/base/connection.h"

#include "common/handshake.h"
#include "common/seccomp.h"
#include "sampler/base/libc.h"
#include "sampler/base/libraries.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SETTLE_NAPS_MAX = 500,
    SETTLE_NAPS_PER_LOOK = 50,
    /* While code changes, the recorder comes by itself within so many. */
    SETTLE_NAPS_UNANNOUNCED = 25,
};

static struct agent_memory *_Atomic shared;
static atomic_int holders;
static __thread int own_holds __attribute__((tls_model("initial-exec")));
static struct agent_invitation invited;
static pid_t joined_pid;
static bool chooses_samples;
static bool recorder_is_silent; /* it was killed or stopped, so waiting for it is in vain */

/*
 * A filter can also be installed by a bare instruction. The first shows in the thread's seccomp
 * mode. Under a container's, a further one shows by the giving up of new privileges before it.
 */
static int sandbox_sign(void)
{
    return prctl(invited.filters ? PR_GET_NO_NEW_PRIVS : PR_GET_SECCOMP, 0, 0, 0, 0);
}

static int sandbox_sign_at_join;
static atomic_bool has_seen_sandbox;

bool connection_is_sandboxed(bool asks_kernel)
{
    return has_seen_sandbox || (asks_kernel && sandbox_sign() != sandbox_sign_at_join);
}

void connection_note_sandbox(void)
{
    has_seen_sandbox = true;
}

struct agent_memory *connection_hold(void)
{
    own_holds++;
    holders++;
    struct agent_memory *memory = shared;
    if (!memory)
        connection_release();
    return memory;
}

void connection_release(void)
{
    holders--;
    own_holds--;
}

bool connection_is_active(void)
{
    struct agent_memory *memory = connection_hold();
    if (!memory)
        return false;
    bool active = !memory->stopped;
    connection_release();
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
                                .sees_new_threads = is_interposed(),
                                .chooses_samples = chooses_samples};
    int result = say_hello(&invited, hello, file, maps);
    if (maps >= 0)
        syscall(SYS_close, maps);
    return result;
}

/* `inherited` is the parent's memory, or NULL. */
static int share_memory(enum agent_origin origin, const struct agent_memory *inherited)
{
    void *mapped;
    int file = shared_memory_make(AGENT_MEMORY_NAME, connection_memory_size, &mapped);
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
        munmap(memory, connection_memory_size);
        return result;
    }
    joined_pid = getpid();
    recorder_is_silent = false;
    shared = memory;
    return 0;
}

int connection_open(const struct agent_invitation *invitation, enum agent_origin origin,
                    bool chooses)
{
    invited = *invitation;
    chooses_samples = chooses;
    sandbox_sign_at_join = sandbox_sign();
    has_seen_sandbox = false;
    return share_memory(origin, NULL);
}

struct agent_memory *connection_forget_parent(void)
{
    holders = own_holds;
    return atomic_exchange(&shared, NULL);
}

bool connection_open_after_fork(const struct agent_memory *inherited)
{
    return share_memory(AGENT_FROM_FORK, inherited) == 0;
}

struct agent_memory *connection_close(void)
{
    struct agent_memory *memory = atomic_exchange(&shared, NULL);
    while (memory && holders > own_holds)
        nap();
    return memory;
}

bool connection_is_held_by_caller(void)
{
    return own_holds;
}

bool connection_is_open(void)
{
    return shared;
}

bool connection_is_own(void)
{
    return shared && seccomp_allows(SYS_getpid) && getpid() == joined_pid;
}

void connection_check_recorder(struct agent_memory *memory)
{
    static uint64_t tail_before;
    uint64_t tail = memory->tail;
    if (tail == tail_before && tail != memory->head && knock(&invited) == -ECONNREFUSED)
        memory->stopped = true;
    tail_before = tail;
}

void connection_wake_recorder(void)
{
    int saved = errno;
    if (!connection_is_sandboxed(true))
        knock(&invited);
    errno = saved;
}

void connection_settle(bool always)
{
    /* The child of vfork() shares all of this, but none of it is its own. */
    struct agent_memory *memory = shared && !connection_is_sandboxed(true) && getpid() == joined_pid
                                      ? connection_hold()
                                      : NULL;
    if (!memory)
        return;
    int saved = errno;
    for (int naps = 0; !recorder_is_silent && !memory->stopped; naps++) {
        if (always ? memory->known_libraries != 0
                   : memory->head == memory->tail || memory->known_libraries == libraries_count())
            break;
        if (naps == SETTLE_NAPS_UNANNOUNCED)
            connection_wake_recorder();
        recorder_is_silent =
            naps == SETTLE_NAPS_MAX || (naps % SETTLE_NAPS_PER_LOOK == 1 && recorder_is_stopped());
        nap();
    }
    errno = saved;
    connection_release();
}
