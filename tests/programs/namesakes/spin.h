/* Work that stays in the function that asks for it. A unit takes some tens of milliseconds. */
#pragma once

#define APART __attribute__((noinline))
#define SPIN(units)                                                                                \
    for (volatile long step = 0; step < (units)*30000000L; step = step + 1)                        \
    asm volatile("")
