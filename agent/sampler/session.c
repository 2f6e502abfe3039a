#include "session.h"

#include "common/seccomp.h"
#include "interpose.h"
#include "libraries.h"
#include "memory.h"
#include "sample.h"
#include "signals.h"
#include "timers.h"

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
};

static struct agent_memory *_Atomic shared;
static atomic_int holders;
static __thread int own_holds __attribute__((tls_model("initial-exec")));
static struct agent_invitation invited;
static pid_t joined_pid;
static bool excludes_forks;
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

static bool is_sandboxed(void)
{
    return has_seen_sandbox || sandbox_sign() != sandbox_sign_at_join;
}

struct agent_memory *session_hold(void)
{
    own_holds++;
    holders++;
    struct agent_memory *memory = shared;
    if (!memory)
        session_release();
    return memory;
}

void session_release(void)
{
    holders--;
    own_holds--;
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
                                .sees_new_threads = is_interposed(),
                                .chooses_samples = sample_is_filtered()};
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
    holders = own_holds;
    if (inherited ? is_sandboxed() : has_seen_sandbox)
        return;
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
    if (!sample_prepare() || !timers_prepare() || !(prepared || call_after_fork(join_after_fork)))
        return -ENOMEM;
    if (!prepared)
        libraries_prepare();
    prepared = true;
    interpose_late();
    invited = *invitation;
    reader_prepare(invited.permitted & AGENT_MAY_READ_MEMORY);
    sandbox_sign_at_join = sandbox_sign();
    has_seen_sandbox = false;
    int result = share_memory(origin, NULL);
    if (result)
        return result;
    if (!signals_take())
        session_withdraw(AGENT_WITHDRAWN_FROM_SIGNAL);
    result = timers_start(invitation);
    if (result)
        session_leave();
    return result;
}

/* A handler of the program's can call us while its own thread holds the memory. That then stays. */
static void end_session(enum agent_withdrawal withdrawal)
{
    struct agent_memory *memory = atomic_exchange(&shared, NULL);
    while (memory && holders > own_holds)
        nap();
    timers_stop();
    bool kept_signal = signals_give_back();
    if (!memory)
        return;
    memory->withdrawal = withdrawal;
    memory->has_left = !withdrawal;
    memory->lost_signal = !kept_signal;
    if (own_holds)
        return;
    munmap(memory, sizeof *memory);
    if (withdrawal) {
        sample_release();
        timers_release();
    }
}

void session_leave(void)
{
    end_session(AGENT_STAYS);
}

bool session_withdraw(enum agent_withdrawal withdrawal)
{
    if (!shared || !seccomp_allows(SYS_getpid) || getpid() != joined_pid)
        return false;
    int saved = errno;
    session_settle(false);
    end_session(withdrawal);
    errno = saved;
    return true;
}

void before_sandbox(void)
{
    session_withdraw(AGENT_WITHDRAWN_FROM_SANDBOX);
    has_seen_sandbox = true;
}

bool session_leave_if_sandboxed(void)
{
    if (!shared || !is_sandboxed())
        return false;
    has_seen_sandbox = true;
    end_session(AGENT_WITHDRAWN_FROM_SANDBOX);
    return true;
}

void session_check_recorder(struct agent_memory *memory)
{
    static uint64_t tail_before;
    uint64_t tail = memory->tail;
    if (tail == tail_before && tail != memory->head && knock(&invited) == -ECONNREFUSED)
        memory->stopped = true;
    tail_before = tail;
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
    struct agent_memory *memory =
        shared && !is_sandboxed() && getpid() == joined_pid ? session_hold() : NULL;
    if (!memory)
        return;
    int saved = errno;
    for (int naps = 0; !recorder_is_silent && !memory->stopped; naps++) {
        if (always ? memory->known_libraries != 0
                   : memory->head == memory->tail || memory->known_libraries == libraries_count())
            break;
        recorder_is_silent =
            naps == SETTLE_NAPS_MAX || (naps % SETTLE_NAPS_PER_LOOK == 1 && recorder_is_stopped());
        nap();
    }
    errno = saved;
    session_release();
}
