/* Random numbers for the calling thread, and the arithmetic of sampling. libm is not linked. */
#pragma once

#include "abi/types.h"

ABI_INLINE uint64_t mix_bits(uint64_t value)
{
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
    return value ^ value >> 32;
}

uint64_t random_bits(void);
/* At least 0, and less than 1. */
double random_fraction(void);
/* Exponentially distributed, with a mean of 1. */
double random_exponential(void);
/* 1 - exp(-x): the chance that such a number is at most x. */
double chance_within(double x);
