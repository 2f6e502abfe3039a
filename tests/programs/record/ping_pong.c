/*
 * Two processes on one CPU take turns for so many seconds of CPU time. Prints that of both, and how
 * much of it went into waking the other.
 */
#define _GNU_SOURCE
#include "burn.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double passing;

static KEEP void compute(void)
{
    for (int i = 0; i < 400000; i++)
        __asm__ volatile("");
}

static KEEP void pass_on(int out)
{
    double start = thread_seconds();
    if (write(out, "", 1) != 1)
        abort();
    /* Whether or not the scheduler would, it now waits for its CPU here. */
    sched_yield();
    passing += thread_seconds() - start;
}

static KEEP void play(int in, int out, double seconds)
{
    for (char token; thread_seconds() < seconds && read(in, &token, 1) == 1;) {
        compute();
        pass_on(out);
    }
    close(out);
}

KEEP int main(__attribute__((unused)) int count, char **arguments)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    int there[2];
    int back[2];
    if (sched_setaffinity(0, sizeof one, &one) != 0 || pipe(there) != 0 || pipe(back) != 0)
        return 1;
    double seconds = strtod(arguments[1], NULL) / 2;
    if (fork() == 0) {
        close(there[1]);
        play(there[0], back[1], seconds);
        return 0;
    }
    close(back[1]);
    pass_on(there[1]);
    play(back[0], there[1], seconds);
    wait(NULL);
    struct rusage child;
    getrusage(RUSAGE_CHILDREN, &child);
    double total = thread_seconds() + (double)(child.ru_utime.tv_sec + child.ru_stime.tv_sec) +
                   (double)(child.ru_utime.tv_usec + child.ru_stime.tv_usec) * 1e-6;
    printf("{\"total\": %f, \"pass_on\": %f}\n", total, 2 * passing);
    return 0;
}
