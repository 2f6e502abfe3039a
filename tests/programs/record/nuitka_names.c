/* Spends its time in a function with a name that Nuitka gives, in an unstripped build. */
#include <time.h>

static void spin(void) __asm__("impl_app$$$function__1_spin");

static __attribute__((noinline)) void spin(void)
{
    while (clock() < CLOCKS_PER_SEC / 5)
        for (volatile int i = 0; i < 1000000; i++)
            ;
}

int main(void)
{
    spin();
    return 0;
}
