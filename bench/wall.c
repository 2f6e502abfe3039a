/* Targets for wall.py: `wall ping-pong ROUNDS` and `wall idle THREADS`. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Two processes on one CPU, which is as fast as a core can switch. Prints the time of a switch. */
static int ping_pong(long rounds)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    int there[2];
    int back[2];
    if (sched_setaffinity(0, sizeof one, &one) != 0 || pipe(there) != 0 || pipe(back) != 0)
        return 1;
    char ball = 0;
    if (fork() == 0) {
        close(there[1]);
        while (read(there[0], &ball, 1) == 1 && write(back[1], &ball, 1) == 1)
            ;
        return 0;
    }
    double start = seconds();
    for (long i = 0; i < rounds; i++)
        if (write(there[1], &ball, 1) != 1 || read(back[0], &ball, 1) != 1)
            return 1;
    printf("%g\n", (seconds() - start) / (double)rounds / 2);
    return 0;
}

static void *sleep_for_ever(void *unused)
{
    pause();
    return unused;
}

/* It ends with its standard input. */
static int idle(long threads)
{
    for (long i = 0; i < threads; i++)
        if (pthread_create(&(pthread_t){0}, NULL, sleep_for_ever, NULL) != 0)
            return 1;
    puts("ready");
    fflush(stdout);
    getchar();
    return 0;
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    long amount = strtol(arguments[2], NULL, 10);
    return strcmp(arguments[1], "idle") == 0 ? idle(amount) : ping_pong(amount);
}
