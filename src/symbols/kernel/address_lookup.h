/*
 * Asks the running kernel for the name at one address, as it would print it in a log. That takes
 * microseconds, where printing all of /proc/kallsyms takes it tens of milliseconds.
 */
#pragma once

#include "symbols/kernel/kallsyms.h"

struct address_lookup;

/* NULL without the right to load BPF programs, and before Linux 5.13. */
struct address_lookup *address_lookup_new(void);
void address_lookup_free(struct address_lookup *lookup);

/*
 * Gives the function as a listing has it, but from 0, until the next call. The name is NULL
 * between two functions. False where only a listing can tell: the kernel gives a label as readily
 * as a function, and knows little of the code that it generates for tracers. The lookup may be
 * NULL.
 */
bool address_lookup_ask(struct address_lookup *lookup, uint64_t address,
                        struct kallsyms_entry *entry);
