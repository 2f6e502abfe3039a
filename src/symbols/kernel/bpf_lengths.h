/* Asks the kernel how long its BPF functions are, which kallsyms does not say. */
#pragma once

#include "base/map.h"

/* Maps the address of each function to its length. Adds none without CAP_SYS_ADMIN. */
void bpf_lengths_read(struct map *lengths);
