/* The registers of the code that a signal has interrupted. */
#pragma once

#include "abi/machine.h"
#include "abi/types.h"

#include <string.h>
#include <ucontext.h>

static inline void read_registers(const ucontext_t *context,
                                  uint64_t registers[CAPTURE_REGISTER_COUNT])
{
    const mcontext_t *saved = &context->uc_mcontext;
#if defined(MACHINE_X86_64)
    static const int by_dwarf_number[CAPTURE_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (size_t i = 0; i < CAPTURE_REGISTER_COUNT; i++)
        registers[i] = (uint64_t)saved->gregs[by_dwarf_number[i]];
#elif defined(MACHINE_AARCH64)
    memcpy(registers, saved->regs, sizeof saved->regs);
    registers[CAPTURE_STACK_POINTER] = saved->sp;
    registers[CAPTURE_PROGRAM_COUNTER] = saved->pc;
#else
    uint32_t in_order[CAPTURE_REGISTER_COUNT];
    memcpy(in_order, (const char *)saved + offsetof(mcontext_t, arm_r0), sizeof in_order);
    for (size_t i = 0; i < CAPTURE_REGISTER_COUNT; i++)
        registers[i] = in_order[i];
#endif
}
