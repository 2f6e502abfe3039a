/*
 * Work that timers tend to miss or to misplace: parts [PART=ROUNDS]... runs each part in turn.
 * It times them itself, and prints their CPU seconds and the kernel's total as JSON.
 */
#define _GNU_SOURCE
#include "burn.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTIONS(EACH)                                                                            \
    EACH(in_thread)                                                                                \
    EACH(in_child)                                                                                 \
    EACH(chatter)                                                                                  \
    EACH(first) EACH(second) EACH(in_burst) EACH(in_calls) EACH(steady) EACH(while_blocked)

#define NUMBER(name) name##_number,
enum {
    FUNCTIONS(NUMBER) FUNCTION_COUNT
};

static _Atomic long *spent; /* nanoseconds; shared with the children */

/* It reads the clock every 20 µs or so, which is a few percent of system time. */
static inline __attribute__((always_inline)) void work(int function, double seconds)
{
    double start = thread_seconds();
    double now = start;
    while (now < start + seconds) {
        for (int i = 0; i < 40000; i++)
            __asm__ volatile("");
        now = thread_seconds();
    }
    spent[function] += (long)((now - start) * 1e9);
}

static KEEP void *in_thread(void *unused)
{
    work(in_thread_number, 300e-6);
    return unused;
}

static KEEP void threads(int rounds)
{
    for (int i = 0; i < rounds; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, in_thread, NULL);
        pthread_join(thread, NULL);
    }
}

static KEEP void in_child(void)
{
    work(in_child_number, 1e-3);
}

static KEEP void children(int rounds)
{
    for (int i = 0; i < rounds; i++) {
        if (fork() == 0) {
            /* The page faults of its first clock and its first sum would be outside its timing. */
            spent[in_child_number] += thread_seconds() < 0;
            in_child();
            _exit(0);
        }
        wait(NULL);
    }
}

/* The kernel keeps no record of these, so they are left out of the total that is printed. */
static KEEP void unwaited(int rounds)
{
    signal(SIGCHLD, SIG_IGN);
    children(rounds);
    signal(SIGCHLD, SIG_DFL);
}

static KEEP void first(double seconds)
{
    work(first_number, seconds);
}

static KEEP void second(double seconds)
{
    work(second_number, seconds);
}

/* 20 ms is a whole number of ticks at 100, 250, 300 and 1,000 Hz. A tick falls into first(). */
static KEEP void on_timer(int rounds, double seconds)
{
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    next.tv_nsec = next.tv_nsec / 20000000 * 20000000 + 19400000;
    for (int i = 0; i < rounds; i++) {
        next.tv_nsec += 20000000;
        next.tv_sec += next.tv_nsec / 1000000000;
        next.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
        first(seconds);
        second(seconds);
    }
}

static KEEP void timer(int rounds)
{
    on_timer(rounds, 1e-3);
}

/* At 1,000 Hz, samples that keep step with it would give first() one in each round, or two. */
static KEEP void half_timer(int rounds)
{
    on_timer(rounds, 1.5e-3);
}

static KEEP void in_burst(void)
{
    work(in_burst_number, 30e-6);
}

static KEEP void bursts(int rounds)
{
    for (int i = 0; i < rounds; i++) {
        usleep(50);
        in_burst();
    }
}

static void *echo(void *socket)
{
    for (char ball; read(*(int *)socket, &ball, 1) == 1 && write(*(int *)socket, &ball, 1) == 1;)
        ;
    return NULL;
}

static int has_perf_event(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    int is_found = 0;
    for (char line[512]; fgets(line, sizeof line, maps);)
        is_found |= strstr(line, "[perf_event]") != NULL;
    fclose(maps);
    return is_found;
}

/* Two threads take turns on one CPU, for a millisecond a round and until neither has a perf event.
 */
static KEEP void chatter(int rounds)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    int sockets[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, sockets);
    pthread_t thread;
    pthread_create(&thread, NULL, echo, &sockets[1]);
    double start = thread_seconds();
    for (char ball = 0; thread_seconds() < start + rounds * 1e-3 || has_perf_event();)
        for (int i = 0; i < 1000; i++)
            if (write(sockets[0], &ball, 1) != 1 || read(sockets[0], &ball, 1) != 1)
                abort();
    spent[chatter_number] += (long)((thread_seconds() - start) * 1e9);
    close(sockets[0]);
    pthread_join(thread, NULL);
}

static KEEP void in_calls(int file)
{
    static char block[64 << 10];
    double start = thread_seconds();
    if (read(file, block, sizeof block) < 0)
        abort();
    spent[in_calls_number] += (long)((thread_seconds() - start) * 1e9);
}

/* A round is a millisecond. */
static KEEP void calls(int rounds)
{
    int file = open("/dev/urandom", O_RDONLY);
    for (double end = thread_seconds() + rounds * 1e-3; thread_seconds() < end;)
        in_calls(file);
    close(file);
}

static KEEP void steady(int rounds)
{
    work(steady_number, rounds * 1e-3);
}

static KEEP void while_blocked(int rounds)
{
    work(while_blocked_number, rounds * 1e-3);
}

/* Past the C library, where no preloaded library can see it. */
static KEEP void blocked(int rounds)
{
    unsigned long long all = ~0ULL;
    unsigned long long before;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof all);
    while_blocked(rounds);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
}

static KEEP void take_signal(__attribute__((unused)) int rounds)
{
    void *ignore[8] = {(void *)SIG_IGN};
    syscall(SYS_rt_sigaction, SIGURG, ignore, NULL, sizeof(long long));
}

static KEEP void undumpable(__attribute__((unused)) int rounds)
{
    prctl(PR_SET_DUMPABLE, 0);
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

static struct rusage usage_of_tree(void)
{
    struct rusage own;
    struct rusage of_children;
    getrusage(RUSAGE_SELF, &own);
    getrusage(RUSAGE_CHILDREN, &of_children);
    timeradd(&own.ru_utime, &of_children.ru_utime, &own.ru_utime);
    timeradd(&own.ru_stime, &of_children.ru_stime, &own.ru_stime);
    return own;
}

/* For a recorder to attach. It prints the figures of what follows, and stays until its input ends.
 */
static struct rusage before_start;

static KEEP void await(__attribute__((unused)) int rounds)
{
    puts("ready");
    fflush(stdout);
    getchar();
    before_start = usage_of_tree();
}

static void print_figures(void)
{
    struct rusage usage = usage_of_tree();
    double system = seconds_of(usage.ru_stime) - seconds_of(before_start.ru_stime);
    double user = seconds_of(usage.ru_utime) - seconds_of(before_start.ru_utime);
    printf("{\"total\": %f, \"system\": %f", user + system, system);
#define PRINT(name) printf(", \"" #name "\": %f", (double)spent[name##_number] * 1e-9);
    FUNCTIONS(PRINT)
    puts("}");
    fflush(stdout);
}

#define PART(function)                                                                             \
    if (strncmp(*argument, #function "=", sizeof #function) == 0)                                  \
    function((int)strtol(*argument + sizeof #function, NULL, 10))

KEEP int main(__attribute__((unused)) int count, char **arguments)
{
    spent = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (char **argument = arguments + 1; *argument; argument++) {
        PART(threads);
        PART(children);
        PART(unwaited);
        PART(timer);
        PART(half_timer);
        PART(bursts);
        PART(chatter);
        PART(calls);
        PART(steady);
        PART(blocked);
        PART(take_signal);
        PART(undumpable);
        PART(await);
    }
    print_figures();
    if (before_start.ru_maxrss)
        getchar();
    return 0;
}
