/*
 * Tells whether words in another process's memory still have the values that they were read with.
 *
 * Whatever was worked out from those words then still holds. That makes it safe to read structures
 * that are being changed, and cheap to follow many that seldom are.
 */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <sys/uio.h>

struct witness {
    uint64_t address; /* of a whole word */
    uintptr_t value;
    uint64_t owner; /* any number of the caller's */
};

typedef VECTOR(struct witness) witness_list;

/* A zeroed one is empty. */
struct memory_watch {
    witness_list witnesses;
    bool is_sorted;
    VECTOR(struct iovec) spans;
    VECTOR(uint8_t) copy;
};

void memory_watch_free(struct memory_watch *watch);
void memory_watch_clear(struct memory_watch *watch);
void memory_watch_add(struct memory_watch *watch, const struct witness *witnesses, size_t count);

/* Calls `changed` for each witness that differs or is gone. It takes few system calls. */
void memory_watch_check(struct memory_watch *watch, int32_t tid,
                        void (*changed)(void *context, uint64_t owner), void *context);
