/* Preloaded into the recorder, it lets the target run on between two reads, as a busy machine does.
 */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                         const struct iovec *remote, unsigned long remote_count,
                         unsigned long flags)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (now.tv_nsec / 1000 % 8 == 0)
        usleep((useconds_t)(now.tv_nsec / 8000 % 200));
    return syscall(SYS_process_vm_readv, pid, local, local_count, remote, remote_count, flags);
}
