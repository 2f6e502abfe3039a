/* Stacks that are hard to unwind. The first argument names the scene. */
#define _GNU_SOURCE
#include "burn.h"

#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <ucontext.h>
#endif

static const char *argument;
static volatile int sink;

static KEEP void leaf(double seconds)
{
    burn(seconds);
}

static KEEP void plain(void)
{
    leaf(*argument ? strtod(argument, NULL) : 0.2);
}

static KEEP void descend(long depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        leaf(0.2);
    sink++;
}

static KEEP void recursion(void)
{
    descend(strtol(argument, NULL, 10));
}

/* Most of its pages are never touched. */
static KEEP void large_frame(void)
{
    volatile char *frame = alloca(strtoul(argument, NULL, 10));
    frame[0] = 1;
    leaf(0.2);
    sink += frame[0];
}

static KEEP void handler(int number)
{
    leaf(0.2);
    sink = -number;
}

static KEEP void wait_for_signal(int flags)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    ualarm(1000, 0);
    while (sink >= 0)
        ;
}

static KEEP void signal_handler(void)
{
    wait_for_signal(0);
}

static KEEP void alternate_stack(void)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    wait_for_signal(SA_ONSTACK);
}

static KEEP int compare(const void *a, const void *b)
{
    leaf(0.01);
    return *(const int *)a - *(const int *)b;
}

static KEEP void libc_callback(void)
{
    int numbers[] = {5, 3, 9, 1, 7, 2, 8, 6, 4, 0};
    qsort(numbers, 10, sizeof *numbers, compare);
}

#ifndef STATIC
/* The second library is likely to get the address of the first. */
static KEEP void plugins(void)
{
    for (char *path = strtok((char *)argument, ","); path; path = strtok(NULL, ",")) {
        void *library = dlopen(path, RTLD_NOW);
        ((void (*)(void))dlsym(library, "run"))();
        dlclose(library);
    }
}
#endif

static KEEP void clock_calls(void)
{
    struct timespec now;
    for (double end = thread_seconds() + 0.4; thread_seconds() < end;)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static KEEP void *thread_main(void *seconds)
{
    prctl(PR_SET_NAME, "helper #1");
    if (seconds)
        leaf(*(double *)seconds);
    return NULL;
}

static void run_thread(double *seconds)
{
    pthread_t thread;
    pthread_create(&thread, NULL, thread_main, seconds);
    pthread_join(thread, NULL);
}

static KEEP void thread(void)
{
    run_thread(&(double){0.2});
}

static KEEP void thread_churn(void)
{
    for (double end = thread_seconds() + 0.4; thread_seconds() < end;)
        run_thread(NULL);
}

static KEEP void *sleeper(void *unused)
{
    pause();
    return unused;
}

static KEEP void many_threads(void)
{
    pthread_t thread;
    for (long i = strtol(argument, NULL, 10); i > 0; i--)
        pthread_create(&thread, NULL, sleeper, NULL);
    puts("ready");
    fflush(stdout);
    for (;;)
        run_thread(&(double){0.05});
}

static KEEP void touch_pages(void)
{
    size_t size = strtoul(argument, NULL, 10) * 4096;
    volatile char *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += 4096)
        pages[offset] = 1;
}

static KEEP void naps(void)
{
    for (long i = strtol(argument, NULL, 10); i > 0; i--)
        usleep(1000);
}

#ifdef __GLIBC__
static KEEP void coroutine(void)
{
    ucontext_t caller;
    ucontext_t callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    callee.uc_link = &caller;
    makecontext(&callee, plain, 0);
    swapcontext(&caller, &callee);
    free(callee.uc_stack.ss_sp);
}
#endif

#ifdef __x86_64__
/*
 * Framed: push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret. Bare: the same with %rbp zeroed.
 * Opaque: the bare one, which reaches its end only through a register.
 */
static KEEP void generated_code(void)
{
    static const char codes[][24] = {"\x55\x48\x89\xe5\xff\xd7\x5d\xc3",
                                     "\x55\x31\xed\x90\xff\xd7\x5d\xc3",
                                     "\x55\x31\xed\xff\xd7\x48\x8d\x05\x02\0\0\0\xff\xe0\x5d\xc3"};
    const char *code = codes[strcmp(argument, "framed") == 0 ? 0
                             : strcmp(argument, "bare") == 0 ? 1
                                                             : 2];
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    argument = "";
    ((void (*)(void (*)(void)))memcpy(page, code, sizeof *codes))(plain);
}
#endif

#define SCENE(function)                                                                            \
    if (strcmp(arguments[1], #function) == 0)                                                      \
    function()

KEEP int main(int count, char **arguments)
{
    argument = count > 2 ? arguments[2] : "";
    SCENE(plain);
    SCENE(recursion);
    SCENE(large_frame);
    SCENE(signal_handler);
    SCENE(alternate_stack);
    SCENE(libc_callback);
    SCENE(clock_calls);
    SCENE(thread);
    SCENE(thread_churn);
    SCENE(many_threads);
    SCENE(touch_pages);
    SCENE(naps);
#ifndef STATIC
    SCENE(plugins);
#endif
#ifdef __GLIBC__
    SCENE(coroutine);
#endif
#ifdef __x86_64__
    SCENE(generated_code);
#endif
    return 0;
}
