/*
 * Has a stopped thread make one or two more system calls before it goes on, without our help.
 *
 * The thread runs a few instructions that we put in the unused end of its vDSO, and what they need
 * lies below its stack pointer. So it may block for as long as it likes, and comes to no harm if we
 * leave or are killed meanwhile. Only for x86-64.
 */
#pragma once

#include "sources/ptrace/stop/machine.h"

#include <sys/socket.h>

/* The instructions know this layout. */
struct detour {
    uint64_t total; /* what the thread gets as its result; each call adds what it has moved */
    uint64_t pc, stack_pointer;
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS]; /* the thread's own, which it gets back */
    /* When this is the negated total, the call is made again with two other arguments. */
    uint64_t again_at;
    uint64_t number, again_arguments[2];

    /* For arguments to point to. */
    struct iovec piece;
    struct msghdr headers[2];
};

/* For `again_at`. */
#define DETOUR_NEVER_AGAIN 1

/* Where a detour will lie in the thread's memory. */
uint64_t detour_address(const struct machine_state *state);

/*
 * The thread makes `call`, unless a signal handler comes first. Of `detour`, the caller fills in
 * only `total` and what concerns the calls. False if the thread is left as it was.
 */
bool detour_begin(int32_t tid, const struct machine_state *state, const struct system_call *call,
                  struct detour *detour);

/*
 * If a thread that stands at `*pc` is on a detour, this gives its own place and arguments instead,
 * and the total so far.
 */
bool detour_look_through(int32_t tid, uint64_t *pc, uint64_t *stack_pointer,
                         struct system_call *call, uint64_t *total);
