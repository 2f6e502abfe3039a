#include "common/common.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef SYS_mmap2
#define MAP_CALL SYS_mmap2
#else
#define MAP_CALL SYS_mmap
#endif

enum {
    NAP_NANOSECONDS = 200000
};

pid_t own_thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

/* Not by mmap(), under which the heap's library would take this for the program's memory. */
void *reserve_memory(size_t size)
{
    void *memory = (void *)syscall(MAP_CALL, NULL, size, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1L, 0L);
    return memory == MAP_FAILED ? NULL : memory;
}

uint64_t time_on(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

bool program_is_python(void)
{
    char path[512] = "";
    const char *slash =
        readlink("/proc/self/exe", path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
    return slash && strncmp(slash, "/python", strlen("/python")) == 0;
}

void nap(void)
{
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
}

const char *variable_named(const char *name)
{
    for (char **entry = getauxval(AT_SECURE) ? NULL : environ; entry && *entry; entry++) {
        size_t same = 0;
        while (name[same] && name[same] == (*entry)[same])
            same++;
        if (!name[same] && (*entry)[same] == '=')
            return *entry + same + 1;
    }
    return NULL;
}

/* In small pieces, since this may run on a small signal stack. */
bool proc_read_text(const char *path, const char *label, char *value, size_t size)
{
    int file = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    char text[256];
    size_t matched = 0;
    size_t used = 0;
    for (long got; used < size && (got = syscall(SYS_read, file, text, sizeof text)) > 0;) {
        for (const char *next = text; next < text + got && used < size; next++) {
            if (label[matched])
                matched = *next == label[matched] ? matched + 1 : *next == '\n';
            else
                value[used++] = *next;
        }
    }
    syscall(SYS_close, file);
    return used == size;
}

bool proc_read_number(const char *path, const char *label, uint64_t *number)
{
    char digits[12];
    if (!proc_read_text(path, label, digits, sizeof digits))
        return false;
    *number = 0;
    for (size_t i = 0; i < sizeof digits && digits[i] >= '0' && digits[i] <= '9'; i++)
        *number = *number * 10 + (uint64_t)(digits[i] - '0');
    return true;
}

/* Where the library comes after libc there is no next definition, but nothing to skip either. */
void *find_real(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);
    return function ? function : dlsym(RTLD_DEFAULT, name);
}

/* glibc links pthread_atfork() to a function that musl lacks, which would stop musl's loader. */
bool call_after_fork(void (*function)(void))
{
    int (*add)(void (*)(void), void (*)(void), void (*)(void), void *) =
        dlsym(RTLD_DEFAULT, "__register_atfork");
    if (!add)
        add = dlsym(RTLD_DEFAULT, "pthread_atfork");
    return add && add(NULL, NULL, function, NULL) == 0;
}

/* AddressSanitizer would otherwise refuse to start behind a preloaded library. */
EXPORTED const char *__asan_default_options(void);
EXPORTED const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
