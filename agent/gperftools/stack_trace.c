/* ProfilerGetStackTrace(), through the C library's backtrace(). */
#include "gperftools/profiler.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

enum {
    FRAMES_MAX = 256
};

/* NULL under musl, which has none. */
static int (*trace)(void **frames, int capacity);

/* Its first call loads the unwinder, which must not happen in a signal handler. */
__attribute__((constructor(102))) static void prepare_tracing(void)
{
    int saved = errno;
    trace = dlsym(RTLD_DEFAULT, "backtrace");
    void *frame;
    if (trace)
        trace(&frame, 1);
    errno = saved;
}

/* The context is not needed: as in gperftools, the count starts at the caller all the same. */
int ProfilerGetStackTrace(void **result, int max_depth, int skip_count, const void *context)
{
    (void)context;
    void *frames[FRAMES_MAX];
    int count = trace ? trace(frames, FRAMES_MAX) : 0;
    int first = 0;
    while (first < count && frames[first] != __builtin_return_address(0))
        first++;
    int skipped = skip_count > 0 ? skip_count : 0;
    int depth = count - first - skipped;
    if (depth > max_depth)
        depth = max_depth;
    if (depth <= 0)
        return 0;
    memcpy(result, frames + first + skipped, (size_t)depth * sizeof *result);
    return depth;
}
