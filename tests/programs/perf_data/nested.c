/* Spends its time in main > outer > inner, and a little in the vDSO and the kernel. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef INNER
#define INNER inner
#endif

static volatile unsigned long sink;

/* The slot in its frame makes the compiler set up a frame pointer, if it is asked to keep them. */
__attribute__((noinline)) static void INNER(void)
{
    for (volatile int i = 0; i < 100000; i++)
        sink += i;
    syscall(SYS_getppid);
    sink++;
}

__attribute__((noinline)) static void outer(void)
{
    INNER();
    sink++;
}

__attribute__((noinline)) static void ask_the_time(void)
{
    struct timespec now;
    for (int i = 0; i < 1000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
    for (int i = 0; i < 100; i++)
        syscall(SYS_getppid);
    sink++;
}

/* The argument is milliseconds of CPU time. */
int main(int count, char **arguments)
{
    long limit = count > 1 ? strtol(arguments[1], NULL, 10) : 150;
    while (clock() < limit * (CLOCKS_PER_SEC / 1000)) {
        outer();
        ask_the_time();
    }
    return 0;
}
