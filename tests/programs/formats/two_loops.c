/* Spends three quarters of its time in heavy() and the rest in light(), with known call counts. */
#include <stdlib.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void churn(long steps)
{
    for (long i = 0; i < steps; i++)
        sink = sink * 31 + 7;
}

static __attribute__((noinline)) void heavy(long steps)
{
    churn(3 * steps);
}

static __attribute__((noinline)) void light(long steps)
{
    churn(steps);
}

static __attribute__((noinline)) void descend(int depth, long steps)
{
    if (depth)
        descend(depth - 1, steps);
    else
        light(steps);
    sink++;
}

static __attribute__((noinline)) void round_of_work(long steps)
{
    heavy(steps);
    descend(2, steps / 2);
    sink++;
}

int main(int count, char **arguments)
{
    long steps = count > 1 ? strtol(arguments[1], NULL, 10) : 200000;
    for (int i = 0; i < 100; i++) {
        round_of_work(steps);
        light(steps / 2);
    }
    return 0;
}
