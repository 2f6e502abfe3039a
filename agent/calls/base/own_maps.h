/* Reads /proc/self/maps with bare system calls and little stack, so that a hook can. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct own_mapping {
    uintptr_t start, end;
    const char *line; /* with a NUL */
    size_t size;      /* with that */
};

/* Visits each until that gives false. False if the file could not be read. */
bool own_maps_visit(bool (*visit)(const struct own_mapping *mapping, void *context), void *context);
