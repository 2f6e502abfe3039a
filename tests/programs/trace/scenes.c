/* Plays the scenes that its arguments name. The number of every call is known, or printed. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define APART __attribute__((noinline)) static
#else
#define APART __attribute__((noipa)) static
#endif

/* -pg counts only the calls that the optimizer leaves. -finstrument-functions counts them all. */
#ifdef KEEP_CALLS
#define CALLED APART
#else
#define CALLED static
#endif
#define UNSEEN __attribute__((no_instrument_function)) static

static volatile long sink;
static char **arguments;

CALLED void leaf(void)
{
    sink++;
}

CALLED int fibonacci(int n)
{
    sink++;
    int result = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    sink++;
    return result;
}

APART void recursion(void)
{
    sink += fibonacci(15);
}

static jmp_buf landing;

CALLED void dive(int depth)
{
    if (depth)
        dive(depth - 1);
    else if (sink)
        longjmp(landing, 1);
    sink++;
}

APART void after_jump(void)
{
    volatile char large[600];
    large[sink & 1] = 1;
    sink += large[sink & 1];
}

APART void jumps(void)
{
    sink++;
    for (volatile int i = 0; i < 100; i++) {
        if (!setjmp(landing))
            dive(4);
        after_jump();
    }
    sink++;
}

APART int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* The callback's caller has no hooks, and lies where leaf's frame was. */
APART void callback(void)
{
    int pair[] = {2, 1};
    leaf();
    qsort(pair, 2, sizeof *pair, compare);
    sink++;
}

// NOLINTNEXTLINE(readability-function-size): one in every register
APART double mix(double a, double b, long c, long d, long e, long f, long g, long h, double i)
{
    return a + 2 * b + (double)(c + 2 * d + 3 * e + 4 * f + 5 * g + 6 * h) + 3 * i;
}

APART void registers(void)
{
    volatile double one = 1;
    volatile long two = 2;
    printf("mix %g\n",
           mix(one, one + 1, two, two + 1, two + 2, two + 3, two + 4, two + 5, one + 2));
    sink++;
}

CALLED void in_thread(void)
{
    sink++;
}

APART void leave_thread(void)
{
    if (sink)
        pthread_exit(NULL);
}

APART void *worker(void *exits)
{
    pthread_setname_np(pthread_self(), "worker");
    for (int i = 0; i < 1000; i++)
        in_thread();
    if (exits)
        leave_thread();
    return (void *)sink;
}

UNSEEN void run_threads(int rounds)
{
    for (int round = 0; round < rounds; round++) {
        pthread_t all[4];
        for (long i = 0; i < 4; i++)
            pthread_create(&all[i], NULL, worker, (void *)(i & 1));
        for (int i = 0; i < 4; i++)
            pthread_join(all[i], NULL);
    }
}

APART void threads(void)
{
    run_threads(2);
}

APART void *brief(void *unused)
{
    sink++;
    return unused;
}

APART void many_threads(void)
{
    for (int i = 0; i < 5000; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, brief, NULL);
        pthread_join(thread, NULL);
    }
}

static volatile int handled;
static sigjmp_buf out_of_handler;

CALLED void in_handler(void)
{
    handled++;
}

APART void handler(int number)
{
    in_handler();
    if (number == SIGALRM && handled % 4 == 0)
        siglongjmp(out_of_handler, 1);
    sink++;
}

CALLED void interrupted(void)
{
    sink++;
}

/* Most signals come while a hook is at work. Half are handled on a stack that lies higher. */
APART void *take_signals(void *stack)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    if (stack)
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = 1 << 16}, NULL);
    int goal = handled + 100;
    sigsetjmp(out_of_handler, 1);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    while (handled < goal)
        interrupted();
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    return (void *)sink;
}

APART void signals(void)
{
    char higher[1 << 16];
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, take_signals, i ? higher : NULL);
        pthread_join(thread, NULL);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("handled %d\n", handled);
    sink++;
}

CALLED void in_child(void)
{
    sink++;
}

/* The second child is made behind the C library's back. */
APART void forks(void)
{
    fflush(stdout);
    for (int i = 0; i < 2; i++) {
        pid_t child = i ? (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork();
        if (!child) {
            for (int k = 0; k < 10; k++)
                in_child();
            _exit(0);
        }
        waitpid(child, NULL, 0);
    }
}

APART void execs(void)
{
    fflush(stdout);
    execl(arguments[0], arguments[0], "recursion", NULL);
    sink++;
}

APART void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        leaf();
    sink++;
}

APART void deep(void)
{
    descend(50000);
    sink++;
}

APART void last_call(void)
{
    usleep(100000);
    const char *number = getenv("SIGNAL");
    if (!number)
        exit(7);
    raise(atoi(number));
    sink++;
}

APART void ending(void)
{
    last_call();
    sink++;
}

/* Each library gets the addresses of the one before. */
APART void plugins(void)
{
    for (int i = 0; i < 6; i++) {
        void *library = dlopen(getenv(i % 2 ? "SECOND" : "FIRST"), RTLD_NOW);
        ((void (*)(void))dlsym(library, "plugin"))();
        dlclose(library);
    }
}

static ucontext_t scheduler, coroutine;

APART void yield(void)
{
    swapcontext(&coroutine, &scheduler);
    sink++;
}

APART void in_coroutine(void)
{
    for (;;)
        yield();
}

APART void coroutines(void)
{
    enum {
        SIZE = 1 << 20
    };
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = malloc(SIZE), .ss_size = SIZE};
    makecontext(&coroutine, in_coroutine, 0);
    for (int i = 0; i < 10; i++)
        swapcontext(&scheduler, &coroutine);
    free(coroutine.uc_stack.ss_sp);
    leaf();
    sink++;
}

UNSEEN long long nanoseconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/*
 * Reading the CPU clock lets the scheduler switch threads between two ticks. A thread that does so
 * all the time on a busy CPU is never there at a tick, and is not sampled. So this reads it rarely.
 */
UNSEEN void burn(long milliseconds)
{
    long long end = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000000LL;
    for (long long left; (left = end - nanoseconds_on(CLOCK_THREAD_CPUTIME_ID)) > 0;) {
        long long next_reading = nanoseconds_on(CLOCK_MONOTONIC) + left;
        while (nanoseconds_on(CLOCK_MONOTONIC) < next_reading)
            for (int i = 0; i < 10000; i++)
                sink++;
    }
}

APART void heavy(void)
{
    burn(300);
    sink++;
}

/* Its own time comes after a call that has returned. */
APART void shares(void)
{
    heavy();
    leaf();
    burn(100);
    sink++;
}

APART void nap(void)
{
    usleep(200000);
    sink++;
}

/* Calls on both sides of a line from standard input. */
APART void waiting(void)
{
    leaf();
    puts("waiting");
    fflush(stdout);
    sink += getchar();
    printf("went on to %d\n", fibonacci(27));
    sink++;
}

#define SCENE(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {SCENE(recursion),  SCENE(jumps),   SCENE(callback), SCENE(registers),
                  SCENE(threads),    SCENE(signals), SCENE(forks),    SCENE(many_threads),
                  SCENE(execs),      SCENE(deep),    SCENE(ending),   SCENE(plugins),
                  SCENE(coroutines), SCENE(shares),  SCENE(nap),      SCENE(waiting)};
    arguments = words;
    for (int i = 1; i < count; i++)
        for (size_t k = 0; k < sizeof scenes / sizeof *scenes; k++)
            if (strcmp(words[i], scenes[k].name) == 0)
                scenes[k].play();
    return 0;
}
