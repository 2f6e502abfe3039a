#include "sources/agent/agent_socket.h"

#include "base/seccomp_probe.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    BACKLOG = 4096,
    /* Anyone can connect, and stay silent. */
    CALLERS_MAX = 256,
};

static bool watch(const struct agent_socket *server, int descriptor)
{
    return epoll_ctl(server->descriptor, EPOLL_CTL_ADD, descriptor,
                     &(struct epoll_event){.events = EPOLLIN | EPOLLET}) == 0;
}

/* This is CONFIG_POSIX_CPU_TIMERS_TASK_WORK. To try it would take a whole tick at each start. */
static bool tick_signals_wait(void)
{
    struct utsname system;
    if (uname(&system) != 0)
        return false;
    const char *since = strcmp(system.machine, "x86_64") == 0    ? "5.10"
                        : strcmp(system.machine, "aarch64") == 0 ? "5.16"
                                                                 : NULL;
    return since && strverscmp(system.release, since) >= 0;
}

bool agent_socket_open(struct agent_socket *server, uint64_t period, size_t memory_size,
                       struct error *error)
{
    *server = (struct agent_socket){
        .descriptor = epoll_create1(EPOLL_CLOEXEC),
        .memory_size = memory_size,
        .listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    bool is_secret =
        getrandom(&server->invitation, sizeof server->invitation, 0) == sizeof server->invitation;
    struct task_status own = {0};
    procfs_read_status(getpid(), &own);
    server->invitation.period = period;
    server->invitation.filters = own.seccomp_filters;
    server->invitation.permitted =
        (seccomp_spares(SYS_process_vm_readv) ? AGENT_MAY_READ_MEMORY : 0) |
        (seccomp_spares(SYS_process_vm_writev) ? AGENT_MAY_GATHER_MEMORY : 0) |
        (tick_signals_wait() ? AGENT_MAY_TICK_IN_KERNEL : 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
                          AGENT_SOCKET_PREFIX "%016" PRIx64, server->invitation.socket);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    return (is_secret && server->listener >= 0 &&
            bind(server->listener, (struct sockaddr *)&address, size) == 0 &&
            listen(server->listener, BACKLOG) == 0 && watch(server, server->listener)) ||
           fail_errno(error, "The signal sampler and the call hooks need Unix sockets.",
                      "cannot make a socket");
}

void agent_socket_close(struct agent_socket *server)
{
    vector_for_each (caller, &server->callers)
        close(*caller);
    vector_free(&server->callers);
    close_indirect(&server->listener);
    close_indirect(&server->descriptor);
}

/* The seal keeps the target from cutting the file short under us. */
static bool map_memory(int file, size_t size, struct agent_arrival *arrival)
{
    struct stat status;
    int seals = fcntl(file, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(file, &status) != 0 ||
        status.st_size != (off_t)size)
        return false;
    arrival->memory_size = size;
    arrival->memory_inode = status.st_ino;
    arrival->memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return arrival->memory != MAP_FAILED;
}

/* Any other file might never answer a read. */
static bool is_list_of_mappings(int file)
{
    struct statfs system;
    struct link_target target = read_link(descriptor_link(file).path);
    return starts_with(target.path, "/proc/") && ends_with(target.path, "/maps") &&
           fstatfs(file, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

bool agent_socket_hear(const struct agent_socket *server, int caller, struct agent_arrival *arrival)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(2 * sizeof(int))];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&arrival->hello, sizeof arrival->hello},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(2 * sizeof(int))};
    ssize_t size = recvmsg(caller, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size < 0)
        return false;
    int files[] = {-1, -1};
    if (message.msg_controllen && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(files, CMSG_DATA(&control.header),
               min_u64(control.header.cmsg_len - CMSG_LEN(0), sizeof files));
    AUTO_CLOSE int file = files[0];
    AUTO_CLOSE int maps = files[1];
    struct ucred peer = {0};
    getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    arrival->pid = peer.pid;
    arrival->hello.name[AGENT_NAME_SIZE - 1] = '\0';
    bool welcome = size == sizeof arrival->hello && peer.pid > 0 &&
                   arrival->hello.token == server->invitation.token &&
                   arrival->hello.protocol == AGENT_PROTOCOL &&
                   map_memory(file, server->memory_size, arrival);
    bool has_maps = welcome && server->takes_maps && maps >= 0 && is_list_of_mappings(maps);
    arrival->maps = has_maps ? take_descriptor(&maps) : -1;
    errno = 0;
    return welcome;
}

static void hang_up(struct agent_socket *server, size_t position)
{
    int *callers = server->callers.items;
    close(callers[position]);
    memmove(callers + position, callers + position + 1,
            (--server->callers.count - position) * sizeof *callers);
}

static bool hear_any(struct agent_socket *server, size_t first, struct agent_arrival *arrival)
{
    for (size_t i = first; i < server->callers.count;) {
        bool welcome = agent_socket_hear(server, server->callers.items[i], arrival);
        if (!welcome && errno == EAGAIN) {
            i++;
            continue;
        }
        hang_up(server, i);
        if (welcome)
            return true;
    }
    return false;
}

/* In the order of their calls, since a process says hello again after an exec. */
bool agent_socket_admit(struct agent_socket *server, struct agent_arrival *arrival)
{
    struct epoll_event wake_ups[16];
    epoll_wait(server->descriptor, wake_ups, COUNT_OF(wake_ups), 0);
    for (size_t first = 0; !hear_any(server, first, arrival); first = server->callers.count - 1) {
        /* accept() makes a whole socket before it finds that nobody is there. */
        if (poll(&(struct pollfd){.fd = server->listener, .events = POLLIN}, 1, 0) == 0)
            return false;
        int caller = accept4(server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (caller < 0)
            return false;
        if (server->callers.count == CALLERS_MAX)
            hang_up(server, 0);
        vector_push(&server->callers, caller);
        watch(server, caller);
    }
    return true;
}

bool agent_read_mappings(const struct agent_arrival *agent, const char *name,
                         struct mapping_list *list)
{
    int32_t tid = procfs_live_thread(agent->pid);
    AUTO_FREE char *path = format_string("/memfd:%s", name);
    return tid &&
           (agent->maps < 0 ? procfs_read_mappings(agent->pid, tid, list)
                            : procfs_read_mappings_from(agent->maps, agent->pid, tid, list)) &&
           mapping_list_has_inode(list, agent->memory_inode, path);
}
