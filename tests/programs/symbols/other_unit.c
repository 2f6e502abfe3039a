/* Inlined into inlining.c only by link-time optimization. */
#include "mix.h"

unsigned other_unit(const volatile unsigned *values)
{
    return mix(values + 2) + 11;
}
