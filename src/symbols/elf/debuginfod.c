#include "symbols/elf/debuginfod.h"

#include "base/system.h"
#include "io/progress.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LACKS "has no debug file, and others may lack theirs, as "

enum {
    /* Each takes minutes by default. One may be a large package that a server has to unpack. */
    TIMEOUTS_IN_A_ROW_MAX = 2
};

/* Loaded on demand: it brings curl and a TLS library with it, which would slow every start. */
static struct {
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_find_debuginfo) *find_debuginfo;
    __typeof__(debuginfod_set_progressfn) *set_progressfn;
    bool loaded;
    atomic_int timeouts_in_a_row;
} library;

static struct fault {
    const char *text;
    int numbers[3];
    atomic_bool is_told;
} faults[] = {
    {.numbers = {ELIBACC},
     .text = LACKS "DEBUGINFOD_URLS needs libdebuginfod.so.1, which is not installed."},
    {.numbers = {ETIME},
     .text = LACKS "no debuginfod server answered in time. DEBUGINFOD_TIMEOUT sets the limit."},
    {.numbers = {ECONNREFUSED, EHOSTUNREACH, ECONNRESET},
     .text = LACKS "no debuginfod server could be reached. Check DEBUGINFOD_URLS."},
    {.numbers = {EFBIG}, .text = LACKS "it is larger than DEBUGINFOD_MAXSIZE."},
    {.numbers = {EACCES, EROFS, ENOSPC},
     .text = LACKS "debuginfod cannot write to its cache. Set DEBUGINFOD_CACHE_PATH."},
    {.text = LACKS "a debuginfod request failed. DEBUGINFOD_VERBOSE=1 shows why."},
};

static _Thread_local int last_error;
static _Thread_local struct progress progress;

static void load_library(void)
{
    void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL);
#define LOAD(name) (library.name = (__typeof__(library.name))dlsym(handle, "debuginfod_" #name))
    library.loaded =
        handle && LOAD(begin) && LOAD(end) && LOAD(find_debuginfo) && LOAD(set_progressfn);
#undef LOAD
}

/* It never cancels: up to version 0.188, the library would cache the file as one that is missing.
 */
static int show_progress(debuginfod_client *client, long bytes, long total)
{
    (void)client;
    /* While the size is unknown, the library may count its turns of waiting. */
    progress_update(&progress, total > 0 ? (uint64_t)bytes : 0, total > 0 ? (uint64_t)total : 0);
    return 0;
}

/* Gives a negative errno on failure, like the library. */
static int ask_library(const char *build_id, const char *name)
{
    debuginfod_client *client = library.begin();
    if (!client)
        return -ENOMEM;
    AUTO_FREE char *title = format_string("debuginfod: %s", name);
    /* Another thread works beside a command or a display. */
    if (!getenv("DEBUGINFOD_PROGRESS") && syscall(SYS_gettid) == getpid()) {
        progress_begin(&progress, title);
        library.set_progressfn(client, show_progress);
    }
    int result = library.find_debuginfo(client, (const unsigned char *)build_id, 0, NULL);
    progress_end(&progress);
    library.end(client);
    return result;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* The library has no way to ask its cache alone. debuginfod-client-config(7) says where that is. */
static int open_cached(const char *build_id)
{
    const char *home = getenv("HOME") ?: "/";
    AUTO_FREE char *old = format_string("%s/.debuginfod_client_cache", home);
    const char *caches = variable("XDG_CACHE_HOME");
    AUTO_FREE char *usual =
        format_string("%s%s/debuginfod_client", caches ?: home, caches ? "" : "/.cache");
    const char *cache = variable("DEBUGINFOD_CACHE_PATH") ?: access(old, F_OK) == 0 ? old : usual;
    AUTO_FREE char *path = format_string("%s/%s/debuginfo", cache, build_id);
    return open(path, O_RDONLY | O_CLOEXEC);
}

int debuginfod_fetch(const char *build_id, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (STACKWELL_STATIC || !servers || !servers[strspn(servers, " ")])
        return -1;
    pthread_once(&once, load_library);
    if (library.timeouts_in_a_row >= TIMEOUTS_IN_A_ROW_MAX)
        return open_cached(build_id);
    int result = library.loaded ? ask_library(build_id, name) : -ELIBACC;
    library.timeouts_in_a_row = result == -ETIME ? library.timeouts_in_a_row + 1 : 0;
    last_error = result < 0 && result != -ENOENT ? -result : 0;
    if (result < 0)
        return -1;
    fcntl(result, F_SETFD, FD_CLOEXEC);
    return result;
}

const char *debuginfod_take_fault(void)
{
    int error = last_error;
    last_error = 0;
    struct fault *fault = faults;
    while (fault->numbers[0] && error != fault->numbers[0] && error != fault->numbers[1] &&
           error != fault->numbers[2])
        fault++;
    return error && !atomic_exchange(&fault->is_told, true) ? fault->text : NULL;
}
