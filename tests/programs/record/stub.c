/*
 * Spends 0.2 s in a PLT stub. A stub is one jump, at which some processors hardly ever take an
 * interrupt. So this one is made to jump to itself until a timer puts its target back.
 */
#define _GNU_SOURCE
#include "burn.h"

#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

static void *volatile *slot;
static void *target;

static void release(int number)
{
    (void)number;
    *slot = target;
}

static KEEP void call_through_stub(void)
{
    getppid();
}

KEEP int main(void)
{
    char *stub;
    __asm__("lea getppid@PLT(%%rip), %0" : "=r"(stub));
    /* jmp *distance(%rip) */
    char *jump = memmem(stub, 16, "\xff\x25", 2);
    int32_t distance;
    memcpy(&distance, jump + 2, sizeof distance);
    slot = (void **)(jump + 6 + distance);
    target = *slot;
    *slot = stub;
    signal(SIGVTALRM, release);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 200000}, NULL);
    call_through_stub();
    return 0;
}
