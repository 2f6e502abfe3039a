/* Spends its time on one line of a function that is inlined. */
#include <time.h>

static inline __attribute__((always_inline)) unsigned long scramble(unsigned long value)
{
    value = value * value % 1000003 + 1;
    return value;
}

static __attribute__((noinline)) unsigned long compute(unsigned long state)
{
    for (int i = 0; i < 1000000; i++)
        state = scramble(state);
    return state;
}

int main(void)
{
    volatile unsigned long state = 2;
    while (clock() < CLOCKS_PER_SEC / 5)
        state = compute(state);
    return 0;
}
