/* Demangles C++ and Rust with libiberty, in bounded time and memory. */
#pragma once

#include <stddef.h>

/*
 * The name without arguments, return type, ABI tags or hash, or NULL; the caller frees it. If it
 * is longer than `wanted_length`, its end may be "...".
 */
char *demangle(const char *name, size_t wanted_length);
/* What follows `bare`, the result of demangle(), in the whole name: "(int) const". Likewise. */
char *demangle_parameters(const char *name, const char *bare, size_t wanted_length);
