/*
 * Profile a region of your own program, with no privileges.
 *
 *     stackwell_start("profile.html", NULL);
 *     work();
 *     stackwell_stop();
 *
 * Compile and link with `pkg-config --cflags --libs stackwell`. Any thread may call these, but
 * not from a signal handler.
 */
#ifndef STACKWELL_H
#define STACKWELL_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum stackwell_flags {
    STACKWELL_ALL_FRAMES = 1, /* show the Python interpreter's own frames */
    STACKWELL_LINES = 2,      /* split functions by source line */
    STACKWELL_NO_SOURCE = 4,  /* leave source code out of recordings and pages */
    STACKWELL_WALL = 8,       /* also count the time that threads wait */
    STACKWELL_MEMORY = 16,    /* record allocations; time too with a frequency or STACKWELL_WALL */
    STACKWELL_CALLS = 32      /* count and time every call of code with hooks, and do not sample */
};

/* Zero means the default for every field but the first. Later versions add fields at the end. */
struct stackwell_options {
    size_t size;        /* sizeof(struct stackwell_options) */
    unsigned frequency; /* samples per second of a thread's CPU time: 999 */
    unsigned flags;     /* enum stackwell_flags */
    const char *format; /* as for `stackwell convert --to`; by default the ending of the path */
    const char *const *more_paths; /* further outputs, up to a NULL */
};

/*
 * Starts to sample all threads of this process, and of its children. `path` is the
 * output, or NULL for stackwell.data. `options` may be NULL.
 *
 * Returns 0, or a negated errno: -EALREADY if it has been started, -EINVAL for a bad option or an
 * unknown ending, and for example -EACCES or -ENOENT if the output cannot be written.
 */
int stackwell_start(const char *path, const struct stackwell_options *options);

/*
 * Stops, and returns once the outputs are complete. If the process ends without it, even by a
 * crash, they are written shortly after. In a forked child it stops only that child's sampling.
 *
 * Returns 0, or a negated errno: -EINVAL if nothing has been started.
 */
int stackwell_stop(void);

/*
 * The cause and the remedy after a call that failed, and the summary after stackwell_stop().
 * It holds until the next of those calls.
 */
const char *stackwell_message(void);

/*
 * Samples the calling thread from now on. New threads are found without it: at once if the
 * program is linked with the library, and after some milliseconds if it was loaded by dlopen().
 */
void stackwell_add_thread(void);

#ifdef __cplusplus
}
#endif

#endif
