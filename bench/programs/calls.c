/* Makes the number of calls that it is told to, and prints the nanoseconds that each took. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    CALLS_PER_ROUND = 7
};

static __attribute__((noinline)) long leaf(long value)
{
    __asm__ volatile("" : "+r"(value));
    return value + 1;
}

static __attribute__((noinline)) long branch(long value)
{
    return leaf(leaf(value)) + 1;
}

static __attribute__((noinline)) long trunk(long value)
{
    return branch(branch(value)) + 1;
}

static __attribute__((no_instrument_function)) double nanoseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int count, char **arguments)
{
    long rounds = count > 1 ? strtol(arguments[1], NULL, 10) / CALLS_PER_ROUND : 1;
    long value = trunk(0);
    double start = nanoseconds();
    for (long i = 0; i < rounds; i++)
        value = trunk(value);
    printf("%f\n", (nanoseconds() - start) / (double)(rounds * CALLS_PER_ROUND));
    return !value;
}
