/* In the recorder, it lets the target run on between two reads, as a busy machine does. */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* Before one read in so many, it sleeps for up to so many microseconds. */
#ifndef RARITY
#define RARITY 8
#define LONGEST 200
#endif

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                         const struct iovec *remote, unsigned long remote_count,
                         unsigned long flags)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (now.tv_nsec / 1000 % RARITY == 0)
        usleep((useconds_t)(now.tv_nsec / 1000 / RARITY % LONGEST));
    return syscall(SYS_process_vm_readv, pid, local, local_count, remote, remote_count, flags);
}
