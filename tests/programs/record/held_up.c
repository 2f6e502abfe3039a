/*
 * In the recorder, it lets the target run on between two reads of its memory, as a busy machine
 * does. With -DAT_SOCKETS it does so between two callers instead.
 */
#define _GNU_SOURCE
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* Before one call in so many, it sleeps for up to so many microseconds. */
#ifndef RARITY
#define RARITY 8
#define LONGEST 200
#endif

static void hold_up(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (now.tv_nsec / 1000 % RARITY == 0)
        usleep((useconds_t)(now.tv_nsec / 1000 / RARITY % LONGEST));
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#ifdef AT_SOCKETS
int epoll_wait(int set, struct epoll_event *events, int count, int timeout)
{
    hold_up();
    return epoll_pwait(set, events, count, timeout, NULL);
}

int accept4(int listener, struct sockaddr *address, socklen_t *size, int flags)
{
    hold_up();
    return (int)syscall(SYS_accept4, listener, address, size, flags);
}
#else
ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                         const struct iovec *remote, unsigned long remote_count,
                         unsigned long flags)
{
    hold_up();
    return syscall(SYS_process_vm_readv, pid, local, local_count, remote, remote_count, flags);
}
#endif
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
