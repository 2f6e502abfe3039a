/*
 * Asks the running kernel for the name at one address, as it would print it in a log. That takes
 * microseconds, where printing all of /proc/kallsyms takes it tens of milliseconds.
 */
#pragma once

#include "symbols/kallsyms.h"

struct kernel_oracle;

/* NULL without the right to load BPF programs, and before Linux 5.13. */
struct kernel_oracle *kernel_oracle_new(void);
void kernel_oracle_free(struct kernel_oracle *oracle);

/*
 * Gives the name and the module as a listing has them, until the next call. The name is NULL
 * between two functions. False where only a listing can tell: the kernel gives a label as readily
 * as a function, and no module for code that it has generated. The oracle may be NULL.
 */
bool kernel_oracle_ask(struct kernel_oracle *oracle, uint64_t address, const char **name,
                       const char **module);
/* Of the function in the last answer. */
uint64_t kernel_oracle_size(const struct kernel_oracle *oracle);
