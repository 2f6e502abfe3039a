/* Inlined from a header, so that a function's file differs from its caller's. */
#pragma once

static inline __attribute__((always_inline)) unsigned stir(const volatile unsigned *value)
{
    return *value * 2654435761U ^ *value >> 7;
}

static inline __attribute__((always_inline)) unsigned mix(const volatile unsigned *values)
{
    return stir(values) + stir(values + 1) * 3;
}

unsigned other_unit(const volatile unsigned *values);
