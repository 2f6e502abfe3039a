/* Targets for wall.py: `wall ping-pong PHASES` and `wall idle THREADS`. */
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

/* The seconds for a thousand rounds. */
static double play(int to, int from)
{
    char ball = 0;
    double start = seconds();
    for (int round = 0; round < 1000; round++)
        if (write(to, &ball, 1) != 1 || read(from, &ball, 1) != 1)
            exit(1);
    return seconds() - start;
}

/*
 * Two processes on one CPU, which is as fast as a core can switch. For each phase of half a second
 * it prints the time of a switch, and that of the same calls without one, which it does in between.
 */
static int ping_pong(long phases)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    int there[2];
    int back[2];
    int own[2];
    if (sched_setaffinity(0, sizeof one, &one) != 0 || pipe(there) != 0 || pipe(back) != 0 ||
        pipe(own) != 0)
        return 1;
    char ball = 0;
    if (fork() == 0) {
        close(there[1]);
        while (read(there[0], &ball, 1) == 1 && write(back[1], &ball, 1) == 1)
            ;
        return 0;
    }
    for (long phase = 0; phase < phases; phase++) {
        double switching = 0;
        double staying = 0;
        long thousands = 0;
        for (; switching + staying < 0.5; thousands++) {
            switching += play(there[1], back[0]);
            staying += play(own[1], own[0]);
        }
        printf("%g %g\n", switching / 2e3 / (double)thousands, staying / 1e3 / (double)thousands);
    }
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
