/*
 * `unlisted KIND...` puts each kind of code in turn at one address, and runs it for 0.25 s under
 * `outer` and `middle`. It lists none. Only `outer` has a frame pointer, which the code inherits.
 */
#include "../record/burn.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

/* Each gets a function to call, and the address of its own last instructions. */
__asm__(".section .rodata\n"
        "leaf: mov $1000000, %ecx\n"
        "1: dec %ecx; jnz 1b; ret\n"
        /* It uses the frame pointer for data. */
        "scratch: push %rbp; sub $32, %rsp; lea 8(%rsp), %rbp\n"
        "call *%rdi; add $32, %rsp; pop %rbp; ret\n"
        /* The same call at the same address, in a frame of another size. */
        "larger: push %rbp; sub $96, %rsp; lea 8(%rsp), %rbp\n"
        "call *%rdi; add $96, %rsp; pop %rbp; ret\n"
        "tail: push %rsi; call *%rdi; pop %rax; jmp *%rax; ret\n"
        /* Nothing tells where this jump leads, or how large the frame is. */
        "opaque: sub $16, %rsp; push %rsi; call *%rdi; mov (%rsp), %rax; jmp *%rax\n"
        "add $24, %rsp; ret\n"
        "end:\n"
        ".text");
extern const char leaf[], scratch[], larger[], tail[], opaque[], end[];

static const struct kind {
    const char *name, *start, *end;
    int ending_size;
} kinds[] = {{"leaf", leaf, scratch, 0},
             {"scratch", scratch, larger, 0},
             {"larger", larger, tail, 0},
             {"tail", tail, opaque, 1},
             {"opaque", opaque, end, 5}};

static void *volatile frame;

static void spin(void)
{
    for (volatile int i = 0; i < 300000; i++)
        ;
}

typedef void generated(void (*function)(void), const char *ending);

static KEEP void middle(generated *code, const char *ending)
{
    code(spin, ending);
}

static KEEP void outer(generated *code, const char *ending)
{
    frame = __builtin_frame_address(0);
    for (clock_t stop = clock() + CLOCKS_PER_SEC / 4; clock() < stop;)
        middle(code, ending);
}

int main(int count, char **arguments)
{
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    puts("ready");
    fflush(stdout);
    for (int i = 1; i < count; i++) {
        const struct kind *kind = kinds;
        while (strcmp(kind->name, arguments[i]) != 0)
            kind++;
        size_t size = (size_t)(kind->end - kind->start);
        memcpy(code, kind->start, size);
        outer((generated *)code, code + size - kind->ending_size);
    }
    return 0;
}
