/*
 * Stands for the machine of a recording that is read later, perhaps elsewhere.
 *
 * A resolver that has one never looks at the machine it runs on. It knows tasks only from what it
 * is told, gets each file with its mapping (resolver_map_file), and asks here for kernel names.
 * As no buffer can overflow meanwhile, it names each frame before any event uses it.
 */
#pragma once

#include "symbols/kernel/kernel_symbols.h"

struct recorded_machine {
    /* The name is NULL if it is unknown. The strings must hold until the next call. */
    struct kernel_symbol (*name_kernel_address)(struct recorded_machine *machine, uint64_t address);
};
