/* The call hooks on 64-bit ARM: see abi/calls_machine.h. */
#pragma once

#include "abi/types.h"

ABI_INLINE uint64_t cycle_counter(void)
{
    uint64_t value;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(value));
    return value;
}

ABI_INLINE uintptr_t stack_pointer(void)
{
    uintptr_t value;
    __asm__ volatile("mov %0, sp" : "=r"(value));
    return value;
}

/* xpaclri, which does nothing on a processor without pointer authentication. */
ABI_INLINE uintptr_t without_signature(uintptr_t word)
{
    register uintptr_t link __asm__("x30") = word;
    __asm__("hint 7" : "+r"(link));
    return link;
}

#define CONTEXT_STACK(context) ((uintptr_t)(context)->uc_mcontext.sp)
#define JUMP_STACK_INDEX 13
#define JUMP_ROTATION 0

/* _mcount is an ordinary call from a function that has set up its frame record. */
#define GPROF_STUBS                                                                                \
    ".pushsection .text\n"                                                                         \
    ".p2align 2\n"                                                                                 \
    ".globl _mcount\n"                                                                             \
    ".type _mcount, %function\n"                                                                   \
    "_mcount:\n"                                                                                   \
    "  .cfi_startproc\n"                                                                           \
    "  hint 34\n" /* bti c */                                                                      \
    "  mov x0, x30\n"                                                                              \
    "  add x1, x29, 8\n"                                                                           \
    "  mov w2, 1\n"                                                                                \
    "  b gprof_enter\n"                                                                            \
    "  .cfi_endproc\n"                                                                             \
    ".size _mcount, . - _mcount\n"                                                                 \
    "  nop\n" /* unwinders know a signal frame by the bytes that follow */                         \
    ".globl return_from_signal\n"                                                                  \
    ".hidden return_from_signal\n"                                                                 \
    "return_from_signal:\n"                                                                        \
    "  mov x8, 139\n"                                                                              \
    "  svc 0\n"                                                                                    \
    ".popsection\n"
