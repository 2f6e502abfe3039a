#include "heap/sampling/countdown.h"

#include "heap/base/chance.h"

enum {
    LEVEL_MIN = 3,
    LEVEL_MAX = 26, /* no distance is above 45 times the mean, so it fits 32 bits */
};

void countdown_restart(unsigned size_class, uint64_t interval)
{
    int level = 63 - __builtin_clzll(interval | 1 << LEVEL_MIN);
    level = level < LEVEL_MAX ? level : LEVEL_MAX;
    self.levels[size_class] = (uint8_t)level;
    self.countdowns[size_class] = (uint32_t)(random_exponential() * (1 << level)) + 1;
}

uint64_t countdown_weight(size_t size)
{
    double chance = chance_within((double)size / (1 << self.levels[size_class_of(size)]));
    return chance < 1 ? (uint64_t)((double)size / chance + 0.5) : size;
}
