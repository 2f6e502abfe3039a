#include "unwind/architecture.h"

static const struct architecture *const architectures[] = {
    &architecture_x86_64,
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
#ifdef __x86_64__
    return &architecture_x86_64;
#else
    return NULL;
#endif
}
