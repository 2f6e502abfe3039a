#include "unwind/architecture.h"

#include "abi/machine.h"

#include <sys/utsname.h>

static const struct architecture *const architectures[] = {
    &architecture_x86_64,
    &architecture_aarch64,
    &architecture_arm,
};

const struct architecture *architecture_of_machine(uint16_t machine)
{
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        if (architectures[i]->machine == machine)
            return architectures[i];
    return NULL;
}

const struct architecture *architecture_of_host(void)
{
#if defined(MACHINE_X86_64)
    return &architecture_x86_64;
#elif defined(MACHINE_AARCH64)
    return &architecture_aarch64;
#else
    return &architecture_arm;
#endif
}

const struct architecture *architecture_of_kernel(void)
{
    /* Under linux32, a 64-bit kernel gives a name that no 32-bit one has. */
    struct utsname names;
    bool is_aarch64 = uname(&names) == 0 && (strcmp(names.machine, "aarch64") == 0 ||
                                             strcmp(names.machine, "armv8l") == 0);
    return is_aarch64 ? &architecture_aarch64 : architecture_of_host();
}

/* On ARM the frame may be larger, so the caller's stack pointer is only known to be no lower. */
struct rule_set frame_record_rules(const struct architecture *architecture)
{
    int64_t word = architecture->word_size;
    struct rule_set rules = {.cfa = rule_of(RULE_VALUE, architecture->frame_pointer, 2 * word),
                             .return_register =
                                 architecture->link_register ?: architecture->program_counter};
    for (unsigned number = 0; number < architecture->register_count; number++)
        if (architecture->preserved_registers >> number & 1)
            rules.registers[number] = rule_of(RULE_UNDEFINED, 0, 0);
    rules.registers[architecture->frame_pointer] = rule_of(RULE_STORED, BASE_CFA, -2 * word);
    rules.registers[rules.return_register] = rule_of(RULE_STORED, BASE_CFA, -word);
    return rules;
}

struct rule_set signal_frame_rules(const struct architecture *architecture, int64_t offset,
                                   const uint8_t *slots)
{
    struct rule_set rules = {.return_register = architecture->program_counter,
                             .signal_frame = true};
    for (unsigned number = 0; number < architecture->register_count; number++)
        rules.registers[number] =
            rule_of(RULE_STORED, architecture->stack_pointer,
                    offset + (int64_t)slots[number] * architecture->word_size);
    rules.cfa = rules.registers[architecture->stack_pointer];
    return rules;
}
