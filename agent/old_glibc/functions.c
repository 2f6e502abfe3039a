/*
 * What the sampler's library calls and an older glibc does not export, for the copy of it that the
 * static program carries. All of these are hidden from the target.
 */
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    STAT_LAYOUT = 3 /* of struct stat on 32-bit ARM */
};

/* Before glibc 2.33, stat() was a wrapper in the headers. Later ones keep what it called. */
int versioned_stat(int layout, const char *path, struct stat *status) __asm__("__xstat");
int versioned_fstat(int layout, int descriptor, struct stat *status) __asm__("__fxstat");

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int stat(const char *path, struct stat *status)
{
    return versioned_stat(STAT_LAYOUT, path, status);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fstat(int descriptor, struct stat *status)
{
    return versioned_fstat(STAT_LAYOUT, descriptor, status);
}

/* In glibc since 2.27. */
int memfd_create(const char *name, unsigned flags)
{
    return (int)syscall(SYS_memfd_create, name, flags);
}
