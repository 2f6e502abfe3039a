/* Links agent/coreclr/x86_64.S, and clears the AVX registers under its Enter. Exits 0 if all of
 * them, at their full width, are as they were. */
#include <string.h>

#define EACH_REGISTER(line) ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" line "\n.endr\n"

void call_keeping_vectors(void (*function)(const void *), const void *argument);
void open_call(void);
void close_calls(void) __attribute__((alias("open_call")));
void replace_call(void) __attribute__((alias("open_call")));

static int clearings;

static void clear(const void *unused)
{
    (void)unused;
    clearings++;
    __asm__ volatile("vzeroall");
}

void open_call(void)
{
    call_keeping_vectors(clear, NULL);
}

int main(void)
{
    static unsigned char before[16 * 32];
    static unsigned char after[sizeof before];
    for (size_t i = 0; i < sizeof before; i++)
        before[i] = i % 251 + 1;
    __asm__ volatile(EACH_REGISTER("vmovdqu 32 * \\n(%0), %%ymm\\n") "call enter_stub\n" //
                     EACH_REGISTER("vmovdqu %%ymm\\n, 32 * \\n(%1)")
                     :
                     : "D"(before), "S"(after)
                     : "memory");
    return clearings != 1 || memcmp(before, after, sizeof before) != 0;
}
