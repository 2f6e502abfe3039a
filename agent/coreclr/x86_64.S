/* The CoreCLR profiler on x86-64: see machine.h. */

#include <cet.h>

/* x87, SSE, AVX and AVX-512, and the room that xsave needs for them. */
#define VECTOR_STATE 0xe7
#define VECTOR_STATE_SIZE 2688
#define XSAVE_HEADER 512
#define CPUID_HAS_XSAVE (1 << 27)

.macro begin name
    .globl \name
    .hidden \name
    .type \name, @function
    .p2align 4
\name:
    .cfi_startproc
    _CET_ENDBR
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register rbp
.endm

.macro end name
    leave
    .cfi_def_cfa rsp, 8
    ret
    .cfi_endproc
    .size \name, . - \name
.endm

.macro stub name, function, first, second
begin \name
    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    push %\register
    .endr
    and $-16, %rsp
    mov %\first, %rdi
    mov %\second, %rsi
    call \function
    lea -72(%rbp), %rsp
    .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    pop %\register
    .endr
end \name
.endm

.text

/* Enter gets the mapper's value in r14 and the caller's stack pointer in r15. */
stub enter_stub, open_call, r14, r15
/* Leave and Tailcall get them in rdi and rsi. */
stub leave_stub, close_calls, rsi, rsi
stub tail_call_stub, replace_call, rsi, rsi

begin call_keeping_vectors
    push %rbx
    .cfi_offset rbx, -24
    sub $VECTOR_STATE_SIZE, %rsp
    and $-64, %rsp
    /* A virtual machine makes cpuid slow, so its answer is kept. It is never 0. */
    mov features(%rip), %ecx
    test %ecx, %ecx
    jnz 1f
    mov $1, %eax
    cpuid
    mov %ecx, features(%rip)
1:  mov %rdi, %rbx
    mov %rsi, %rdi
    test $CPUID_HAS_XSAVE, %ecx
    jz 2f
    .irp word, 0, 1, 2, 3, 4, 5, 6, 7
    movq $0, XSAVE_HEADER + 8 * \word(%rsp)
    .endr
    mov $VECTOR_STATE, %eax
    xor %edx, %edx
    xsave (%rsp)
    call *%rbx
    mov $VECTOR_STATE, %eax
    xor %edx, %edx
    xrstor (%rsp)
    jmp 3f
2:  fxsave (%rsp)
    call *%rbx
    fxrstor (%rsp)
3:  mov -8(%rbp), %rbx
end call_keeping_vectors

begin empty_method
    test %rdi, %rdi
    jz 1f
    push %r14
    .cfi_offset r14, -24
    push %r15
    .cfi_offset r15, -32
    mov %rdi, %r14
    lea 16(%rbp), %r15
    call enter_stub
    mov %r15, %rsi
    call leave_stub
    pop %r15
    pop %r14
1:
end empty_method

.lcomm features, 4
.section .note.GNU-stack, "", @progbits
