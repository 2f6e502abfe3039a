/* Spins with a frame that is its own caller, in code whose unwind rules say to believe it. */
#include <time.h>

void spin_in_a_cycle(long turns);

__asm__(".text\n"
        ".type spin_in_a_cycle, @function\n"
        "spin_in_a_cycle:\n"
        ".cfi_startproc\n"
        "    push %rbp\n"
        "    lea 1f(%rip), %rax\n"
        "    push %rax\n"
        "    push %rax\n"
        "    mov %rsp, (%rsp)\n"
        "    mov %rsp, %rbp\n"
        ".cfi_def_cfa %rbp, 16\n"
        ".cfi_offset %rbp, -16\n"
        "    jmp 1f\n"
        "    call spin_in_a_cycle\n"
        "1:  dec %rdi\n"
        "    jnz 1b\n"
        "    add $16, %rsp\n"
        "    pop %rbp\n"
        "    ret\n"
        ".cfi_endproc\n"
        ".size spin_in_a_cycle, . - spin_in_a_cycle\n");

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 5)
        spin_in_a_cycle(1000000);
    return 0;
}
