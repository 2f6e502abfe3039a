/*
 * Goes through the phases that its arguments name, such as early=500, each for so many milliseconds
 * of the real time. "ask" sends SIGUSR2 to its parent. Every few milliseconds it prints the time
 * and its CPU time, in nanoseconds.
 */
#define _GNU_SOURCE
#include "burn.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static long long nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void tell(void)
{
    printf("%lld %lld\n", nanoseconds(CLOCK_MONOTONIC), nanoseconds(CLOCK_PROCESS_CPUTIME_ID));
}

static inline __attribute__((always_inline)) void work_and_rest(void)
{
    for (int i = 0; i < 12; i++) {
        burn(0.001);
        tell();
    }
    usleep(12000);
}

KEEP static void early(void)
{
    work_and_rest();
}

KEEP static void middle(void)
{
    work_and_rest();
}

KEEP static void late(void)
{
    work_and_rest();
}

KEEP static void idle(void)
{
    usleep(20000);
}

KEEP static void in_kernel(void)
{
    static char room[1 << 20];
    int zeros = open("/dev/zero", O_RDONLY);
    if (read(zeros, room, sizeof room) < 0)
        abort();
    close(zeros);
}

/* Each call has the next number for its offset. */
KEEP static void numbered_calls(void)
{
    static off_t number;
    for (int i = 0; i < 5; i++)
        lseek(-1, ++number, SEEK_SET);
    usleep(1000);
}

KEEP static void *sleeper(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void right(uint64_t path, int depth);

KEEP static void left(uint64_t path, int depth)
{
    if (depth)
        (path >> depth % 61 & 1 ? left : right)(path, depth - 1);
    else
        burn(0.0005);
}

KEEP static void right(uint64_t path, int depth)
{
    (depth < 2 || path >> depth % 59 & 1 ? left : right)(path, depth ? depth - 1 : 0);
}

static void *descend(void *path)
{
    char name[16];
    snprintf(name, sizeof name, "t%x", (unsigned)*(uint64_t *)path);
    prctl(PR_SET_NAME, name);
    left(*(uint64_t *)path, 600);
    return NULL;
}

/* No stack, thread or process comes twice. */
KEEP static void churn(void)
{
    static uint64_t path = 1;
    path = path * 6364136223846793005ULL + 1442695040888963407ULL;
    pid_t child = fork();
    if (child) {
        waitpid(child, NULL, 0);
        return;
    }
    for (int i = 0; i < 4; i++) {
        pthread_t thread;
        path = path * 2862933555777941757ULL + 3037000493ULL;
        pthread_create(&thread, NULL, descend, &path);
        pthread_join(thread, NULL);
    }
    _exit(0);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*step)(void);
    } phases[] = {{"early=", early},         {"middle=", middle},       {"late=", late},
                  {"idle=", idle},           {"in_kernel=", in_kernel}, {"churn=", churn},
                  {"calls=", numbered_calls}};
    pid_t recorder = getppid();
    fprintf(stderr, "late is at %p\n", (void *)late);
    for (char **word = arguments + 1; word < arguments + count; word++) {
        tell();
        if (strcmp(*word, "ask") == 0)
            kill(recorder, SIGUSR2);
        /* A child does the rest, with the mappings that it inherits. */
        if (strcmp(*word, "fork") == 0 && fflush(stdout) == 0 && fork())
            return wait(NULL) < 0;
        if (strcmp(*word, "sleeper") == 0)
            pthread_create(&(pthread_t){0}, NULL, sleeper, NULL);
        for (size_t i = 0; i < sizeof phases / sizeof *phases; i++) {
            size_t length = strlen(phases[i].name);
            if (strncmp(*word, phases[i].name, length) != 0)
                continue;
            long long end = nanoseconds(CLOCK_MONOTONIC) + atoll(*word + length) * 1000000;
            for (; nanoseconds(CLOCK_MONOTONIC) < end; tell(), fflush(stdout))
                phases[i].step();
        }
        fflush(stdout);
    }
    return 0;
}
