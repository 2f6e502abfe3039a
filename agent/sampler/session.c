#include "session.h"

#include "interpose.h"
#include "libraries.h"
#include "sample.h"
#include "signals.h"
#include "timers.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    NAP_NANOSECONDS = 200000,
    SETTLE_NAPS_MAX = 500,
};

static struct agent_memory *_Atomic shared;
static atomic_int holders;
static struct agent_invitation invited;
static pid_t joined_pid;
static bool excludes_forks;
static bool recorder_is_silent; /* it was killed or stopped, so waiting for it is in vain */

pid_t own_thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

void *reserve_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* Not nanosleep(), at which a thread can be cancelled. */
void nap(void)
{
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
}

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

static socklen_t address_of_recorder(struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    char *next = stpcpy(address->sun_path + 1, AGENT_SOCKET_PREFIX);
    for (int shift = 60; shift >= 0; shift -= 4)
        *next++ = "0123456789abcdef"[invited.socket >> shift & 0xf];
    return (socklen_t)(next - (char *)address);
}

/* Never blocks, and waits for no answer. */
static int say_hello(int memory, enum agent_origin origin)
{
    struct agent_hello hello = {.token = invited.token,
                                .protocol = AGENT_PROTOCOL,
                                .origin = origin,
                                .pid = getpid(),
                                .parent_pid = getppid(),
                                .sees_new_threads = is_interposed()};
    prctl(PR_GET_NAME, hello.name);
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof memory)];
    } control = {.header = {.cmsg_len = CMSG_LEN(sizeof memory),
                            .cmsg_level = SOL_SOCKET,
                            .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &memory, sizeof memory);
    struct msghdr message = {.msg_iov = &(struct iovec){&hello, sizeof hello},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    struct sockaddr_un address;
    socklen_t size = address_of_recorder(&address);
    int channel = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (channel < 0)
        return -errno;
    bool sent = connect(channel, (struct sockaddr *)&address, size) == 0 &&
                sendmsg(channel, &message, MSG_NOSIGNAL) >= 0;
    int result = sent ? 0 : -errno;
    close(channel);
    return result;
}

/* A process is sent SIGXFSZ for making a file, even this one, beyond its limit. */
static int make_memory_file(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(struct agent_memory))
        return -EFBIG;
    int file = memfd_create(AGENT_MEMORY_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0)
        return -errno;
    if (ftruncate(file, sizeof(struct agent_memory)) == 0 &&
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        return file;
    int result = -errno;
    close(file);
    return result;
}

/* `inherited` is the parent's memory, or NULL. */
static int share_memory(enum agent_origin origin, const struct agent_memory *inherited)
{
    int file = make_memory_file();
    if (file < 0)
        return file;
    struct agent_memory *memory =
        mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    int result = memory == MAP_FAILED ? -errno : 0;
    if (!result) {
        madvise(memory, sizeof *memory, MADV_DONTDUMP);
        if (inherited && inherited->has_python) {
            memory->python = inherited->python;
            memory->has_python = true;
        }
        result = say_hello(file, origin);
        if (result)
            munmap(memory, sizeof *memory);
    }
    close(file);
    if (!result) {
        joined_pid = getpid();
        recorder_is_silent = false;
        shared = memory;
    }
    return result;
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
    result = timers_start(invitation->period);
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
    memory->lost_signal = !signals_give_back();
    munmap(memory, sizeof *memory);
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
