/* With --gc-sections, DWARF puts `discarded` at address 0, from where it reaches over `main`. */
#include "mix.h"

static volatile unsigned table[2];

unsigned discarded(void)
{
    __asm__ volatile(".fill 65536, 1, 0x90");
    return mix(table);
}

int main(void)
{
    return (int)table[0];
}
