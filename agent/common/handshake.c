#include "common/handshake.h"

#include "common/seccomp.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static uint64_t take_hexadecimal(const char **text)
{
    uint64_t number = 0;
    for (char digit; (digit = **text) && *(*text)++ != ' ';)
        number = number << 4 | (uint64_t)((digit <= '9' ? digit - '0' : digit - 'a' + 10) & 0xf);
    return number;
}

bool invitation_read(const char *variable, struct agent_invitation *invitation)
{
    const char *text = variable_named(variable);
    if (!text)
        return false;
    invitation->socket = take_hexadecimal(&text);
    invitation->token = take_hexadecimal(&text);
    invitation->period = take_hexadecimal(&text);
    invitation->filters = take_hexadecimal(&text);
    invitation->permitted = take_hexadecimal(&text);
    return invitation->period;
}

/* Closes a descriptor, and gives the result of what was done with it. */
static int conclude(int descriptor, bool succeeded)
{
    int result = succeeded ? 0 : -errno;
    syscall(SYS_close, descriptor);
    return result;
}

/* A process is sent SIGXFSZ for making a file, even this one, beyond its limit. */
int shared_file_make(const char *name, size_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        return -EFBIG;
    int file = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0)
        return -errno;
    if (ftruncate(file, (off_t)size) != 0 || fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) != 0)
        return conclude(file, false);
    return file;
}

void *shared_file_map(int file, size_t size, void *place)
{
    void *memory =
        mmap(place, size, PROT_READ | PROT_WRITE, MAP_SHARED | (place ? MAP_FIXED : 0), file, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_DONTDUMP);
    return memory;
}

int shared_memory_make(const char *name, size_t size, void **memory)
{
    int file = shared_file_make(name, size);
    if (file >= 0 && !(*memory = shared_file_map(file, size, NULL)))
        return conclude(file, false);
    return file;
}

/* In our PID namespace. 0 before the first call, or if it is not in there. */
static _Atomic pid_t recorder_pid;

static void note_recorder(int channel)
{
    struct ucred peer = {0};
    if (seccomp_allows(SYS_getsockopt))
        syscall(SYS_getsockopt, channel, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    recorder_pid = peer.pid;
}

static bool talk(int channel, const struct msghdr *message)
{
    note_recorder(channel);
    return !message || syscall(SYS_sendmsg, channel, message, MSG_NOSIGNAL) >= 0;
}

/* `message` may be NULL. */
static int call_recorder(const struct agent_invitation *invitation, const struct msghdr *message)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "\0" AGENT_SOCKET_PREFIX};
    char *next = address.sun_path + sizeof AGENT_SOCKET_PREFIX;
    for (int shift = 60; shift >= 0; shift -= 4)
        *next++ = "0123456789abcdef"[invitation->socket >> shift & 0xf];
    int channel = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (channel < 0)
        return -errno;
    if (syscall(SYS_connect, channel, &address, next - (char *)&address) != 0)
        return conclude(channel, false);
    return conclude(channel, talk(channel, message));
}

int say_hello_on(int channel, const struct agent_invitation *invitation, struct agent_hello hello,
                 int file, int maps)
{
    hello.token = invitation->token;
    hello.protocol = AGENT_PROTOCOL;
    hello.pid = getpid();
    hello.parent_pid = getppid();
    if (seccomp_allows(SYS_prctl))
        syscall(SYS_prctl, PR_GET_NAME, hello.name, 0, 0, 0);
    const int files[] = {file, maps};
    size_t size = maps < 0 ? sizeof file : sizeof files;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof files)];
    } control = {
        .header = {.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    __builtin_memcpy(CMSG_DATA(&control.header), files, sizeof files);
    struct msghdr message = {.msg_iov = &(struct iovec){&hello, sizeof hello},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(size)};
    return channel < 0 ? call_recorder(invitation, &message) : talk(channel, &message) ? 0 : -errno;
}

int say_hello(const struct agent_invitation *invitation, struct agent_hello hello, int file,
              int maps)
{
    return say_hello_on(-1, invitation, hello, file, maps);
}

int knock(const struct agent_invitation *invitation)
{
    return call_recorder(invitation, NULL);
}

bool recorder_is_stopped(void)
{
    /* The number goes into the zeros from the right, and the path begins before its first digit. */
    char path[] = "/proc/0000000000/status";
    char *first = path + sizeof "/proc/0000000000" - 1;
    for (pid_t rest = recorder_pid; rest > 0; rest /= 10)
        *--first = (char)('0' + rest % 10);
    for (size_t i = sizeof "/proc/" - 1; i-- > 0;)
        *--first = "/proc/"[i];
    char state;
    return recorder_pid && proc_read_text(first, "\nState:\t", &state, 1) &&
           (state == 'T' || state == 't' || state == 'Z');
}
