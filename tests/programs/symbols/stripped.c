/* Spends its time in a static function, and in one inlined there. With an argument, it waits. */
#include <stdio.h>
#include <unistd.h>

#ifndef ROUNDS
#define ROUNDS 20000000
#endif

static volatile unsigned long sink, divisor = 3;

static inline __attribute__((always_inline)) void step(void)
{
    sink = ~sink / divisor;
}

static __attribute__((noinline)) void hot(void)
{
    for (long i = 0; i < ROUNDS; i++)
        step();
}

int main(int count, char **arguments)
{
    (void)arguments;
    if (count > 1) {
        puts("waiting");
        fflush(stdout);
        pause();
    }
    hot();
    return 0;
}
