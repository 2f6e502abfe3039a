/* Small helpers over the C library: whole reads and writes, clocks, names of files. */
#pragma once

#include "base/buffer.h"

#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

static inline uint64_t nanoseconds_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

uint64_t clock_nanoseconds(clockid_t clock);
/* The clock of the kernel's records: CLOCK_MONOTONIC, without the offset of a time namespace. */
uint64_t kernel_clock(void);
/* How far the monotonic clock of a process is ahead of that, by its timens_offsets in /proc. */
uint64_t time_namespace_offset(const char *path);
/* What to add to kernel_clock() for the real-time clock. It changes when the clock is set. */
uint64_t wall_clock_offset(void);

/* These leave the cause of a failure in errno. */
bool write_all(int descriptor, const void *bytes, size_t size);
/* Appends the rest of a file to `contents`. More than `limit` bytes is EFBIG. */
bool read_all(int descriptor, size_t limit, struct buffer *contents);
/* Appends a file that we named ourselves, such as one in /proc, to `contents`. */
bool read_file(const char *path, struct buffer *contents);
/* The number that a file such as a sysctl starts with, or `fallback`. */
long read_number(const char *path, long fallback);

/* On the real-time clock; 0 if the file system does not keep it. */
uint64_t creation_time_of(int descriptor);

/* The link in /proc by which an open file can be named, linked or opened again. */
struct descriptor_link {
    char path[32];
};

struct descriptor_link descriptor_link(int descriptor);

/* What a symbolic link says, or "". The kernel may add " (deleted)" to one in /proc. */
struct link_target {
    char path[PATH_MAX + 16];
};

struct link_target read_link(const char *link);

static inline bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* $TMPDIR, or /tmp. */
const char *temporary_folder(void);

/* Returns the new limit. Children inherit it. */
uint64_t raise_descriptor_limit(void);
void close_descriptors_from(int first);
/* It takes no signals, so the ptrace sampler can put off Ctrl-Z. `attributes` may be NULL. */
bool start_worker_thread(pthread_t *thread, const pthread_attr_t *attributes,
                         void *(*run)(void *argument), void *argument);

/*
 * Turns a closed pipe and a file size limit into errors that can be reported. Children inherit
 * this, so call it only after the last one has been started.
 */
void ignore_write_signals(void);

/* The part after the last slash. */
static inline const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (starts_with(text, prefixes[i]))
            return true;
    return false;
}

bool equals_any(const char *text, const char *const *words, size_t count);
/* The patterns are those of fnmatch(). */
bool matches_any(const char *text, const char *const *patterns, size_t count);

static inline bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}
