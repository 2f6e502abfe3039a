/* Spends its time making calls through a pointer, and so in retpolines if it is built with them. */
#include "burn.h"

static KEEP void target(void)
{
    __asm__ volatile("");
}

static void (*volatile pointer)(void) = target;

static KEEP void caller(void)
{
    for (int i = 0; i < 1000000; i++)
        pointer();
}

int main(void)
{
    while (thread_seconds() < 0.3)
        caller();
    return 0;
}
