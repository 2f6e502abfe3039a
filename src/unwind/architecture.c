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
