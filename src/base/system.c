#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

uint64_t clock_nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return nanoseconds_of(now);
}

uint64_t time_namespace_offset(const char *path)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!read_file(path, &text) || !starts_with(buffer_text(&text), "monotonic"))
        return 0;
    char *next = text.bytes + strlen("monotonic");
    uint64_t seconds = (uint64_t)strtoll(next, &next, 10);
    return seconds * SECOND + strtoull(next, NULL, 10);
}

uint64_t kernel_clock(void)
{
    static bool known;
    static uint64_t offset;
    if (!known)
        offset = time_namespace_offset("/proc/self/timens_offsets");
    known = true;
    return clock_nanoseconds(CLOCK_MONOTONIC) - offset;
}

uint64_t wall_clock_offset(void)
{
    return clock_nanoseconds(CLOCK_REALTIME) - kernel_clock();
}

bool write_all(int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written =
            TEMP_FAILURE_RETRY(write(descriptor, (const char *)bytes + done, size - done));
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

bool read_all(int descriptor, size_t limit, struct buffer *contents)
{
    for (;;) {
        char block[16384];
        ssize_t size = TEMP_FAILURE_RETRY(read(descriptor, block, sizeof block));
        if (size <= 0)
            return size == 0;
        if (__builtin_sub_overflow(limit, (size_t)size, &limit)) {
            errno = EFBIG;
            return false;
        }
        buffer_add(contents, block, (size_t)size);
    }
}

bool read_file(const char *path, struct buffer *contents)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return descriptor >= 0 && read_all(descriptor, SIZE_MAX, contents);
}

long read_number(const char *path, long fallback)
{
    CLEANUP(buffer_free) struct buffer contents = {0};
    if (!read_file(path, &contents))
        return fallback;
    char *end;
    long number = strtol(buffer_text(&contents), &end, 10);
    return end == contents.bytes ? fallback : number;
}

struct descriptor_link descriptor_link(int descriptor)
{
    struct descriptor_link link;
    snprintf(link.path, sizeof link.path, "/proc/self/fd/%d", descriptor);
    return link;
}

struct link_target read_link(const char *link)
{
    struct link_target target;
    ssize_t size = readlink(link, target.path, sizeof target.path - 1);
    target.path[size > 0 ? size : 0] = '\0';
    return target;
}

const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

uint64_t raise_descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

void close_descriptors_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
    for (int end = (int)min_u64((uint64_t)sysconf(_SC_OPEN_MAX), 1 << 16); first < end; first++)
        close(first);
}

bool start_worker_thread(pthread_t *thread, const pthread_attr_t *attributes,
                         void *(*run)(void *argument), void *argument)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool is_started = pthread_create(thread, attributes, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return is_started;
}

uint64_t creation_time_of(int descriptor)
{
    struct statx status;
    if (statx(descriptor, "", AT_EMPTY_PATH, STATX_BTIME, &status) != 0 ||
        !(status.stx_mask & STATX_BTIME))
        return 0;
    return (uint64_t)status.stx_btime.tv_sec * SECOND + status.stx_btime.tv_nsec;
}

void ignore_write_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

bool equals_any(const char *text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(text, words[i]) == 0)
            return true;
    return false;
}

bool matches_any(const char *text, const char *const *patterns, size_t count)
{
    /* fnmatch() is slow to start, and most patterns differ from the text at once. */
    for (size_t i = 0; i < count; i++)
        if (strncmp(patterns[i], text, strcspn(patterns[i], "*?[")) == 0 &&
            fnmatch(patterns[i], text, 0) == 0)
            return true;
    return false;
}
