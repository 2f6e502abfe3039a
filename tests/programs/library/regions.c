/* Uses the C API. The first argument names the scene, which aborts if it is disappointed. */
#define _GNU_SOURCE
#undef NDEBUG
#include "../record/burn.h"

#include <stackwell.h>

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORKER(name)                                                                               \
    static KEEP void *name(void *unused)                                                           \
    {                                                                                              \
        burn(0.2);                                                                                 \
        return unused;                                                                             \
    }

WORKER(outside)
WORKER(first)
WORKER(second)
WORKER(in_child)

static void start(const char *path)
{
    if (stackwell_start(path, NULL) != 0) {
        fputs(stackwell_message(), stderr);
        abort();
    }
}

static KEEP void repeated(void)
{
    outside(NULL);
    start("first.folded");
    first(NULL);
    assert(stackwell_stop() == 0 && access("first.folded", R_OK) == 0);
    fputs(stackwell_message(), stdout);
    outside(NULL);
    const char *more[] = {"second.html", NULL};
    struct stackwell_options options = {
        .size = sizeof options, .frequency = 100, .flags = STACKWELL_LINES, .more_paths = more};
    assert(stackwell_start("second.folded", &options) == 0 && chdir("/") == 0);
    second(NULL);
    assert(stackwell_stop() == 0);
}

static pthread_barrier_t started;

static KEEP void *older_thread(void *unused)
{
    pthread_barrier_wait(&started);
    return first(unused);
}

static KEEP void threads(void)
{
    pthread_t older;
    pthread_t newer;
    pthread_barrier_init(&started, NULL, 2);
    pthread_create(&older, NULL, older_thread, NULL);
    start("out.folded");
    pthread_barrier_wait(&started);
    pthread_create(&newer, NULL, second, NULL);
    pthread_join(older, NULL);
    pthread_join(newer, NULL);
    assert(stackwell_stop() == 0);
}

static KEEP void forked(void)
{
    start("out.folded");
    if (fork() == 0) {
        in_child(NULL);
        assert(stackwell_stop() == 0);
        outside(NULL);
        start("child.folded");
        second(NULL);
        _exit(stackwell_stop());
    }
    int status;
    assert(wait(&status) > 0 && status == 0);
    first(NULL);
    assert(stackwell_stop() == 0);
}

static void forbid(int number)
{
    _exit(number);
}

static KEEP void unseen_helper(void)
{
    int ends[2];
    char byte;
    assert(pipe(ends) == 0);
    signal(SIGCHLD, forbid);
    start("out.folded");
    assert(wait(NULL) < 0 && errno == ECHILD);
    assert(open("/dev/null", O_RDONLY) == ends[1] + 1);
    close(ends[1]);
    assert(read(ends[0], &byte, 1) == 0);
    first(NULL);
    assert(stackwell_stop() == 0);
    usleep(50000);
}

static KEEP void crash(void)
{
    start("out.folded");
    first(NULL);
    raise(SIGKILL);
}

static KEEP void misuse(void)
{
    assert(stackwell_stop() == -EINVAL);
    assert(stackwell_start("missing/out.html", NULL) == -ENOENT);
    fputs(stackwell_message(), stdout);
    assert(stackwell_start("out.unknown", NULL) == -EINVAL);
    assert(stackwell_start("out.html", &(struct stackwell_options){0}) == -EINVAL);
    assert(stackwell_start("out.folded", &(struct stackwell_options){.size = sizeof(size_t)}) == 0);
    assert(stackwell_start("other.folded", NULL) == -EALREADY);
    first(NULL);
    assert(stackwell_stop() == 0);
    assert(stackwell_stop() == -EINVAL);
}

static KEEP void closed_descriptors(void)
{
    start("out.folded");
    first(NULL);
    closefrom(3);
    second(NULL);
    assert(stackwell_stop() == -EBADF);
}

#define SCENE(function)                                                                            \
    if (count > 1 && strcmp(arguments[1], #function) == 0)                                         \
    function()

KEEP int main(int count, char **arguments)
{
    SCENE(repeated);
    SCENE(threads);
    SCENE(forked);
    SCENE(unseen_helper);
    SCENE(crash);
    SCENE(misuse);
    SCENE(closed_descriptors);
    return 0;
}
