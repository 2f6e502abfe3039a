/*
 * The two stacks of a thread that runs Go: its goroutine's, and its own, on which C, the vDSO and
 * much of the runtime run. A chain of calls leads from one to the other, so a sampler copies both.
 *
 * Nothing has to be known of the process. On x86-64, the word below the thread pointer leads to
 * the running goroutine, whose machine leads back to it or to its sibling.
 */
#pragma once

#include "abi/host.h"
#include "abi/stack_extent.h"

#ifdef MACHINE_X86_64
#define HAS_GOROUTINE_SLOT true
#else
#define HAS_GOROUTINE_SLOT false
#endif

enum {
    /* Where a machine has its goroutine, which Go 1.25 has moved. */
    MACHINE_GOROUTINE_FIRST = 176,
    MACHINE_GOROUTINE_LAST = 192,
    /* The vDSO is called without a note of where the goroutine's stack was left. */
    GOROUTINE_BLIND_COPY = 32 * 1024,
    LOWEST_MAPPED_ADDRESS = 64 * 1024,
};

/* The beginning of the runtime's `g`, as it has been since Go 1.17. */
struct goroutine {
    uint64_t low, high;
    uint64_t unused[4];
    uint64_t machine, left_at;
};

ABI_INLINE bool goroutine_read(void *host, uint64_t address, struct goroutine *goroutine)
{
    return address >= LOWEST_MAPPED_ADDRESS && address % sizeof address == 0 &&
           host_read(host, goroutine, sizeof *goroutine, address) &&
           goroutine->low < goroutine->high && goroutine->machine >= LOWEST_MAPPED_ADDRESS;
}

ABI_INLINE bool goroutine_holds(const struct goroutine *goroutine, uint64_t pointer)
{
    return pointer >= goroutine->low && pointer < goroutine->high;
}

/* The one that has switched to the thread's own stack, if any. */
ABI_INLINE void plan_left_goroutine(void *host, uint64_t machine, uint64_t own_address,
                                    struct capture_stack_copy *copy)
{
    for (int at = MACHINE_GOROUTINE_FIRST; at <= MACHINE_GOROUTINE_LAST; at += sizeof machine) {
        uint64_t address = host_pointer(host, machine + (uint64_t)at);
        struct goroutine left;
        if (address != own_address && goroutine_read(host, address, &left) &&
            left.machine == machine && goroutine_holds(&left, left.left_at)) {
            *copy = stack_copy_from(left.left_at, left.high - left.left_at);
            return;
        }
    }
}

/* Go knows the top of a stack that it made. Of one that libc made, it may know only a part. */
ABI_INLINE struct capture_stack_copy own_stack_from(const struct goroutine *own, uint64_t pointer,
                                                    uint64_t main_top, uint64_t thread_pointer)
{
    uint64_t distance = distance_to_stack_top(pointer, main_top, thread_pointer);
    return stack_copy_from(pointer,
                           distance <= UNKNOWN_STACK_COPY ? distance : own->high - pointer);
}

/* Fills in both copies, or returns false if the thread does not run Go. */
ABI_INLINE bool plan_goroutine_copies(void *host, uint64_t pointer, uint64_t main_top,
                                      uint64_t thread_pointer, struct capture_stack_copy *copies)
{
    uint64_t running_address =
        HAS_GOROUTINE_SLOT ? host_pointer(host, thread_pointer - sizeof thread_pointer) : 0;
    struct goroutine running;
    struct goroutine own;
    if (!goroutine_read(host, running_address, &running))
        return false;
    uint64_t own_address = host_pointer(host, running.machine);
    if (!goroutine_read(host, own_address, &own) || own.machine != running.machine)
        return false;
    if (running_address != own_address && goroutine_holds(&running, pointer)) {
        copies[0] = stack_copy_from(pointer, running.high - pointer);
        if (goroutine_holds(&own, own.left_at))
            copies[1] = own_stack_from(&own, own.left_at, main_top, thread_pointer);
        return true;
    }
    if (!goroutine_holds(&own, pointer))
        return false;
    copies[0] = own_stack_from(&own, pointer, main_top, thread_pointer);
    uint64_t blind = at_most(running.high - running.low, GOROUTINE_BLIND_COPY);
    if (running_address == own_address)
        plan_left_goroutine(host, own.machine, own_address, &copies[1]);
    else
        copies[1] = stack_copy_from(running.high - blind, blind);
    return true;
}
