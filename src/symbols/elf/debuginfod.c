#include "symbols/elf/debuginfod.h"

#include "base/system.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Unless DEBUGINFOD_TIMEOUT is set. The library's own 90 seconds a file would look like a hang. */
#define PATIENCE (10 * SECOND)

enum {
    /* Before the first byte arrives, the library reports its turns of waiting as progress. */
    LEAST_PROGRESS = 4096
};

/* Loaded on demand: it brings curl and a TLS library with it, which would slow every start. */
static struct {
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_find_debuginfo) *find_debuginfo;
    __typeof__(debuginfod_set_progressfn) *set_progressfn;
    __typeof__(debuginfod_set_user_data) *set_user_data;
    __typeof__(debuginfod_get_user_data) *get_user_data;
    bool loaded;
    atomic_bool stalled; /* so that one dead server is not waited for once per binary */
} library;

struct progress {
    long bytes;
    uint64_t time;
};

static void load_library(void)
{
    void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL);
#define LOAD(name) (library.name = (__typeof__(library.name))dlsym(handle, "debuginfod_" #name))
    library.loaded = handle && LOAD(begin) && LOAD(end) && LOAD(find_debuginfo) &&
                     LOAD(set_progressfn) && LOAD(set_user_data) && LOAD(get_user_data);
#undef LOAD
}

static int cancel_if_stalled(debuginfod_client *client, long bytes, long total)
{
    (void)total;
    struct progress *progress = library.get_user_data(client);
    uint64_t now = clock_nanoseconds(CLOCK_MONOTONIC);
    if (labs(bytes - progress->bytes) >= LEAST_PROGRESS)
        *progress = (struct progress){bytes, now};
    if (now - progress->time > PATIENCE)
        library.stalled = true;
    return library.stalled;
}

int debuginfod_fetch(const char *build_id)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (STACKWELL_STATIC || !servers || !servers[strspn(servers, " ")])
        return -1;
    pthread_once(&once, load_library);
    debuginfod_client *client = library.loaded && !library.stalled ? library.begin() : NULL;
    if (!client)
        return -1;
    struct progress progress = {.time = clock_nanoseconds(CLOCK_MONOTONIC)};
    if (!getenv("DEBUGINFOD_TIMEOUT")) {
        library.set_user_data(client, &progress);
        library.set_progressfn(client, cancel_if_stalled);
    }
    int descriptor = library.find_debuginfo(client, (const unsigned char *)build_id, 0, NULL);
    library.end(client);
    if (descriptor < 0)
        return -1;
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    return descriptor;
}
