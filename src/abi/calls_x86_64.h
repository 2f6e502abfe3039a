/* The call hooks on x86-64: see abi/calls_machine.h. */
#pragma once

#include "abi/types.h"

ABI_INLINE uint64_t cycle_counter(void)
{
    return __builtin_ia32_rdtsc();
}

ABI_INLINE uintptr_t stack_pointer(void)
{
    uintptr_t value;
    __asm__ volatile("mov %%rsp, %0" : "=r"(value));
    return value;
}

ABI_INLINE uintptr_t without_signature(uintptr_t word)
{
    return word;
}

#define CONTEXT_STACK(context) ((uintptr_t)(context)->uc_mcontext.gregs[REG_RSP])
#define JUMP_STACK_INDEX 6
#define JUMP_ROTATION 17

/* mcount is called after the prologue and __fentry__ before it, with any alignment of the stack. */
#define GPROF_STUBS                                                                                \
    ".macro gprof_stub name, slot_base, slot_offset, has_frame_pointer\n"                          \
    "  .globl \\name\n"                                                                            \
    "  .type \\name, @function\n"                                                                  \
    "\\name:\n"                                                                                    \
    "  .cfi_startproc\n"                                                                           \
    "  endbr64\n"                                                                                  \
    "  .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbx\n"                            \
    "    push %\\register\n"                                                                       \
    "    .cfi_adjust_cfa_offset 8\n"                                                               \
    "  .endr\n"                                                                                    \
    "  .cfi_rel_offset rbx, 0\n"                                                                   \
    "  mov %rsp, %rbx\n"                                                                           \
    "  .cfi_def_cfa_register rbx\n"                                                                \
    "  mov 80(%rsp), %rdi\n"                                                                       \
    "  lea \\slot_offset(%\\slot_base), %rsi\n"                                                    \
    "  mov $\\has_frame_pointer, %edx\n"                                                           \
    "  and $-16, %rsp\n"                                                                           \
    "  call gprof_enter\n"                                                                         \
    "  mov %rbx, %rsp\n"                                                                           \
    "  .cfi_def_cfa_register rsp\n"                                                                \
    "  .irp register, rbx, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n"                            \
    "    pop %\\register\n"                                                                        \
    "    .cfi_adjust_cfa_offset -8\n"                                                              \
    "    .cfi_same_value rbx\n"                                                                    \
    "  .endr\n"                                                                                    \
    "  ret\n"                                                                                      \
    "  .cfi_endproc\n"                                                                             \
    "  .size \\name, . - \\name\n"                                                                 \
    ".endm\n"                                                                                      \
    ".pushsection .text\n"                                                                         \
    "gprof_stub mcount, rbp, 8, 1\n"                                                               \
    "gprof_stub _mcount, rbp, 8, 1\n"                                                              \
    "gprof_stub __fentry__, rsp, 88, 0\n"                                                          \
    "  nop\n" /* unwinders know a signal frame by the bytes that follow */                         \
    ".globl return_from_signal\n"                                                                  \
    ".hidden return_from_signal\n"                                                                 \
    "return_from_signal:\n"                                                                        \
    "  movq $15, %rax\n"                                                                           \
    "  syscall\n"                                                                                  \
    ".popsection\n"
