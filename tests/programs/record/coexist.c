/* Programs that a sampler inside them could disturb. Each aborts if it notices anything. */
#define _GNU_SOURCE
#undef NDEBUG
#include "burn.h"

#include <alloca.h>
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

static volatile sig_atomic_t received[NSIG];

static KEEP void work(double seconds)
{
    errno = EDOM;
    burn(seconds);
    assert(errno == EDOM);
}

static void count(int number)
{
    received[number]++;
}

static KEEP void own_handlers(void)
{
    for (int number = 1; number < 32; number++) {
        struct sigaction old;
        assert(sigaction(number, NULL, &old) == 0 && old.sa_handler == SIG_DFL);
        signal(number, number == SIGABRT ? SIG_DFL : count);
    }
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    work(0.3);
    raise(SIGURG);
    assert(received[SIGURG] == 1 && received[SIGPROF] > 10);
    assert(signal(SIGURG, SIG_IGN) == count);
}

static KEEP void *with_all_blocked(void *unused)
{
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    assert(sigismember(&mask, SIGURG));
    work(0.3);
    sigpending(&mask);
    assert(!sigismember(&mask, SIGURG));
    return unused;
}

static KEEP void blocked_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, with_all_blocked, NULL);
    pthread_join(thread, NULL);
}

/* Leaves less room than the kernel's signal frame alone would take. */
static KEEP void *on_full_stack(void *unused)
{
    pthread_attr_t attributes;
    void *bottom;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &bottom, &size);
    work(0.001);
    volatile char *filler = alloca((uintptr_t)&size - (uintptr_t)bottom - 1024);
    filler[0] = 1;
    work(0.3);
    return unused;
}

static KEEP void small_stack(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)PTHREAD_STACK_MIN);
    pthread_t thread;
    assert(pthread_create(&thread, &attributes, on_full_stack, NULL) == 0);
    pthread_join(thread, NULL);
}

static KEEP void blocking_calls(void)
{
    static char block[8 << 20];
    int zeros = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 300; i++) {
        work(0.001);
        assert(poll(NULL, 0, i % 2) == 0 && usleep(100) == 0);
        assert(read(zeros, block, sizeof block) == sizeof block);
    }
}

static KEEP void forks_and_execs(void)
{
    for (int i = 0; i < 40; i++) {
        pid_t child = fork();
        if (child == 0) {
            work(0.008);
            execl("/bin/true", "true", NULL);
        }
        int status;
        assert(wait(&status) == child && status == 0);
    }
    assert(wait(NULL) < 0 && errno == ECHILD);
}

static KEEP int c11_thread_main(__attribute__((unused)) void *unused)
{
    work(0.5);
    return 0;
}

/* The C library starts it without going through pthread_create(). */
static KEEP void c11_thread(void)
{
    thrd_t thread;
    thrd_create(&thread, c11_thread_main, NULL);
    thrd_join(thread, NULL);
}

static KEEP void in_user(void)
{
    work(0.012);
}

static KEEP void in_kernel(int zeros, char *block, size_t size)
{
    assert(read(zeros, block, size) == (ssize_t)size);
}

/* Prints the true share of system calls that are about one tick long. */
static KEEP void long_calls(void)
{
    const size_t size = 64 << 20;
    char *block = malloc(size);
    int zeros = open("/dev/zero", O_RDONLY);
    double kernel = 0;
    while (thread_seconds() < 3) {
        in_user();
        double start = thread_seconds();
        in_kernel(zeros, block, size);
        kernel += thread_seconds() - start;
    }
    printf("%f\n", kernel / thread_seconds());
    free(block);
}

#define SCENE(function)                                                                            \
    if (arguments[1] && strcmp(arguments[1], #function) == 0)                                      \
    function()

KEEP int main(__attribute__((unused)) int argument_count, char **arguments)
{
    SCENE(own_handlers);
    SCENE(blocked_signals);
    SCENE(small_stack);
    SCENE(blocking_calls);
    SCENE(forks_and_execs);
    SCENE(c11_thread);
    SCENE(long_calls);
    return 0;
}
