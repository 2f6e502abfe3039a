/*
 * Usage: thread_ends main|other exit|cancel|raw
 * That thread sleeps in `doomed` and ends there, in that way. It prints the nanoseconds from before
 * that call until the other thread saw the end. The other thread then goes on for a second.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const char *way;
static pthread_t doomed_thread;
static long long start;

__attribute__((no_instrument_function)) static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

__attribute__((noinline)) static void doomed(void)
{
    usleep(100000);
    if (strcmp(way, "exit") == 0)
        pthread_exit(NULL);
    if (strcmp(way, "raw") == 0)
        syscall(SYS_exit, 0);
    pthread_cancel(pthread_self());
    pause();
}

__attribute__((noinline)) static void *run_doomed(void *unused)
{
    start = now();
    doomed();
    return unused;
}

/* Calls keep coming, so that a timeline moves on. */
__attribute__((noinline)) static void step(void)
{
    usleep(10000);
}

__attribute__((noinline)) static void *survive(void *unused)
{
    (void)unused;
    pthread_join(doomed_thread, NULL);
    printf("%lld\n", now() - start);
    for (int i = 0; i < 100; i++)
        step();
    exit(0);
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    way = arguments[2];
    if (strcmp(arguments[1], "main") == 0) {
        pthread_t survivor;
        doomed_thread = pthread_self();
        pthread_create(&survivor, NULL, survive, NULL);
        run_doomed(NULL);
    } else {
        pthread_create(&doomed_thread, NULL, run_doomed, NULL);
        survive(NULL);
    }
    return 1;
}
