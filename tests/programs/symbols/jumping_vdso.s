# Laid out like the vDSO of kernels in which an exported function only jumps to its body.
        .text
body:
        .fill 256, 1, 0x90

        .globl clock_gettime
        .type clock_gettime, @function
clock_gettime:
        jmp body
        .size clock_gettime, . - clock_gettime

        .section .note.GNU-stack, "", @progbits
