/* When preloaded, takes away what NFS or FAT lack: unnamed files, links, and flags for renaming. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static int refuse(int number)
{
    errno = number;
    return -1;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int openat64(int folder, const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    return (flags & O_TMPFILE) == O_TMPFILE ? refuse(EOPNOTSUPP)
                                            : (int)syscall(SYS_openat, folder, path, flags, mode);
}

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    return flags ? refuse(EINVAL) : renameat(from_folder, from, to_folder, to);
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags)
{
    (void)from_folder, (void)from, (void)to_folder, (void)to, (void)flags;
    return refuse(EPERM);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
