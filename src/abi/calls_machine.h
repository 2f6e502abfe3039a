/*
 * What the call hooks need of an architecture. Its file defines:
 *
 *   cycle_counter()      a fast clock that has one rate and one value on all CPUs
 *   GPROF_STUBS          assembly for what -pg calls. It keeps every argument register and calls
 *                        gprof_enter(an address in the function, where its return address is
 *                        stored, whether a frame pointer is stored just below that). It also
 *                        defines return_from_signal.
 *   CONTEXT_STACK(context)   the stack pointer in a ucontext_t
 *   JUMP_STACK_INDEX, JUMP_ROTATION   where glibc's jmp_buf has it, and how far it is rotated left
 *   stack_pointer()
 *   without_signature(word)   a saved return address as the compiler's builtin would give it
 */
#pragma once

#include "abi/machine.h"
#include "abi/types.h"

#if defined(MACHINE_X86_64)
#include "abi/calls_x86_64.h"
#elif defined(MACHINE_AARCH64)
#include "abi/calls_aarch64.h"
#else
#define CALLS_UNSUPPORTED

ABI_INLINE uint64_t cycle_counter(void)
{
    return 0;
}
#endif
