/* Turns a chain of frame pointers that someone else has walked into native frames. */
#pragma once

#include "unwind/unwinder.h"

/* The sampled address, then return addresses. */
struct ready_chain {
    const uint64_t *addresses;
    size_t count;
    enum gap gap;     /* why it stops short of the root, if that is known */
    bool by_branches; /* it is the processor's record of calls, which skips no function */
    bool has_callers; /* false if only the sampled address was asked for */
    /* Where the thread was when the callers were taken, if that was later; or 0. */
    uint64_t interrupted;
    /* A runtime has walked it, and needs no check. All but `interrupted` are return addresses. */
    bool is_reported;
};

static inline bool chain_returns_to(const struct ready_chain *chain, size_t position)
{
    return chain->is_reported ? chain->addresses[position] != chain->interrupted : position > 0;
}

/*
 * Fills the unwinder's `frames` and `strays`, and checks each link against the unwind tables: a
 * chain skips the caller of a function that has no frame. Where calls leave their return address in
 * a register, `registers` may have it. Returns why the chain stops short of the root, if it is
 * known to.
 */
enum gap unwind_chain(struct unwinder *unwinder, const struct ready_chain *chain,
                      const struct registers *registers);

/*
 * Goes on where unwind() has stopped at a switch to a stack that was not copied, by the kernel's
 * chain of the same sample. True if that leads to the root, through code that links its frames.
 */
bool unwind_other_stack(struct unwinder *unwinder, const struct ready_chain *chain,
                        const struct registers *registers);

/*
 * After unwinding from the registers of an interrupt: the frame of an address that was sampled just
 * before it. It has `lacks_caller` if the thread has left that function meanwhile.
 */
struct native_frame unwind_precise_leaf(const struct unwinder *unwinder, uint64_t address);
