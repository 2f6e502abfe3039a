/*
 * What all hooks share: this process's link to `stackwell trace`.
 *
 * A hook can run between any two instructions of the program, with arguments in the vector
 * registers. So this folder is compiled to leave those alone, and what a hook can reach uses of the
 * C library only the bare wrappers of system calls.
 */
#pragma once

#include "calls/calls.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline, unused))

/* The hooks detect forks through this MADV_WIPEONFORK page, which is zero in the child. */
struct gate {
    _Atomic uint32_t epoch; /* changes whenever threads have to check what they know */
    _Atomic bool is_joining;
};

struct link {
    struct gate *gate;
    struct call_memory *memory; /* a child's is at the same address */
    enum calls_mode mode;
    struct agent_invitation invitation;
    pid_t pid;
    uint32_t life;        /* the number of times that it has joined: one more after each fork */
    uint32_t region_life; /* `life` as the latest region began; 0 under `stackwell trace` */
    bool is_over;         /* it was not invited, could not join, or the trace has ended */
    const char *patterns;
};

extern struct link trace_link;

void link_begin_epoch(void);
/* Keeps errno, and keeps signal handlers away from work that they could leave half done. */
struct shelter {
    uint64_t signals;
    int error;
};

#define SHELTERED                                                                                  \
    __attribute__((cleanup(shelter_leave), unused)) struct shelter shelter = shelter_enter()

struct shelter shelter_enter(void);
void shelter_leave(const struct shelter *shelter);
