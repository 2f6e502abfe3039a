/* Nested inlining, a cold part, a clone, and calls through the PLT. */
#include "mix.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile unsigned table[64];

__attribute__((cold, noinline)) static void complain(unsigned value)
{
    fprintf(stderr, "%u\n", value);
}

__attribute__((noinline)) static unsigned cloned(unsigned rounds, unsigned step)
{
    unsigned sum = 0;
    for (unsigned i = 0; i < rounds; i += step)
        sum += mix(table + i % 32);
    return sum;
}

__attribute__((noinline)) unsigned split(unsigned rounds)
{
    unsigned sum = cloned(rounds, 3);
    if (sum == 12345) {
        complain(mix(table));
        abort();
    }
    return sum + other_unit(table);
}

int main(int count, char **arguments)
{
    return (int)split((unsigned)strlen(arguments[count - 1]));
}
