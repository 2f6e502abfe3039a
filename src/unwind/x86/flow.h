/*
 * Unwind rules for x86-64 code that has none, such as the assembly kernels of OpenBLAS.
 *
 * It follows the instructions from an address to the function's return, keeping each register as
 * an expression in the registers at the start. What is left at the return is the caller's state.
 */
#pragma once

#include "unwind/architecture.h"

/* DWARF's numbering. */
enum x86_register {
    X86_RAX,
    X86_RDX,
    X86_RCX,
    X86_RBX,
    X86_RSI,
    X86_RDI,
    X86_RBP,
    X86_RSP,
    X86_R8,
    X86_R12 = 12,
    X86_RIP = 16,
};

#define X86_PRESERVED (1U << X86_RBX | 1U << X86_RBP | 0xfU << X86_R12)

/* The target of the direct call that ends at an address, or 0. */
static inline uint64_t x86_callee_before(struct cursor code, uint64_t address)
{
    struct cursor call = cursor_at(&code, address - 5 - code.origin);
    return cursor_u8(&call) == 0xe8 ? address + (uint64_t)cursor_signed(&call, 4) : 0;
}

#if defined(__x86_64__) && !defined(WITHOUT_ZYDIS)

/* False if no path to a return was found, as in a function that loops for ever. */
bool x86_flow_to_return(const struct code_place *place, struct rule_set *rules);
/* Whether the code at `start` sets up a frame pointer and can go on to reach the place with it. */
bool x86_flow_keeps_frame_pointer(const struct code_place *place, uint64_t start);
/* Follows every path from the start of a function. */
void x86_flow_find_shapes(struct cursor code, struct frame_shapes *shapes);
/* Looks a few instructions ahead for the setting of the frame pointer, or a return without it. */
struct frame_shape x86_flow_unlinked_shape(const struct code_place *place);

#else

/* Other hosts, and builds without Zydis, unwind x86-64 code by its tables alone. */
#define x86_flow_to_return(place, rules) false
#define x86_flow_keeps_frame_pointer(place, start) false
#define x86_flow_find_shapes NULL

#endif
