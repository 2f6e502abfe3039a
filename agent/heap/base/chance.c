#include "heap/base/chance.h"

#include "common/common.h"
#include "heap/base/thread.h"

#include <time.h>

#define LOG_OF_TWO 0.6931471805599453

uint64_t random_bits(void)
{
    if (!self.random)
        self.random = mix_bits(time_on(CLOCK_MONOTONIC)) ^ (uintptr_t)&self;
    return mix_bits(self.random += 0x9e3779b97f4a7c15);
}

double random_fraction(void)
{
    return (double)(int64_t)(random_bits() >> 11) * 0x1p-53;
}

/* It is -log(U). With U = M / 2^shift and M in [1, 2), log(M) is 2 atanh((M - 1) / (M + 1)). */
double random_exponential(void)
{
    uint64_t bits = random_bits() | 1;
    int zeros = __builtin_clzll(bits);
    double mantissa = (double)(int64_t)(bits << zeros >> 11) * 0x1p-52;
    double z = (mantissa - 1) / (mantissa + 1);
    double square = z * z;
    double series = 1 + square * (1. / 3 + square * (1. / 5 + square * (1. / 7 + square / 9)));
    return (zeros + 1) * LOG_OF_TWO - 2 * z * series;
}

/* A short series serves a small x, and the chance within 2x is c (2 - c). */
double chance_within(double x)
{
    if (x > 20)
        return 1;
    int halvings = 0;
    for (; x > 0.125; halvings++)
        x /= 2;
    double chance = x * (1 - x * (1. / 2 - x * (1. / 6 - x / 24)));
    while (halvings--)
        chance *= 2 - chance;
    return chance;
}
