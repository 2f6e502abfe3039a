#include "resolve/capture.h"

void capture_set_architecture(struct capture *capture, const struct architecture *architecture)
{
    struct registers *registers = &capture->registers;
    const struct architecture *narrow = architecture->narrow;
    if (narrow && capture->flags & CAPTURE_FOREIGN_ABI) {
        /* A 32-bit perf does not ask for this register, so the kernel has put it in place. */
        uint64_t pc;
        if (register_get(registers, architecture->program_counter, &pc))
            register_set(registers, narrow->program_counter, pc);
        for (unsigned number = 0; number < narrow->register_count; number++)
            registers->value[number] &= UINT32_MAX;
        capture->flags &= ~(uint32_t)CAPTURE_FOREIGN_ABI;
        architecture = narrow;
    }
    capture->architecture = architecture;
    capture->memory.word_size = architecture->word_size;
    registers->pc = registers->value[architecture->program_counter];
}
