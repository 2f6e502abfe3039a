/* Calls the function that is named so many times, and prints the nanoseconds of one call. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

static volatile long sum;

APART static long other(long number)
{
    return number + sum;
}

/* What a probe costs depends on a function's first instruction. This one begins with a push. */
APART static long pushing(long number)
{
    return other(number) + number;
}

/* With a subtraction from the stack pointer. */
APART static long subtracting(long number)
{
    return other(number) + 1;
}

/* With a test, as a function does that has no frame. */
APART static long testing(long number)
{
    return number % 2 ? number : sum;
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    long (*function)(long) = strcmp(arguments[1], "pushing") == 0       ? pushing
                             : strcmp(arguments[1], "subtracting") == 0 ? subtracting
                                                                        : testing;
    long calls = strtol(arguments[2], NULL, 10);
    struct timespec start;
    struct timespec end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (long i = 0; i < calls; i++)
        sum = function(i);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    printf("%ld ns\n",
           ((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec) / calls);
    return 0;
}
