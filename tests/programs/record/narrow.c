/* A 32-bit program without a C library, which fails if anything is to be preloaded into it. */
static int is_preload(const char *variable)
{
    for (const char *start = "LD_PRELOAD="; *start; start++)
        if (*variable++ != *start)
            return 0;
    return *variable;
}

__attribute__((used, regparm(1))) static void begin(char **stack)
{
    int status = 0;
    for (char **variable = stack + 3; *variable; variable++)
        status |= is_preload(*variable) != 0;
    __asm__ volatile("int $0x80" : : "a"(1), "b"(status));
}

__asm__(".globl _start; _start: mov %esp, %eax; call begin");
