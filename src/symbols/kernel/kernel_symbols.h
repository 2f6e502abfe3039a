/*
 * Names for kernel addresses, from kallsyms: the kernel proper, its modules and BPF programs.
 * One thread uses a table at a time, and it owns the strings that it hands out.
 */
#pragma once

#include "symbols/kernel/kallsyms.h"

#define KERNEL_MODULE_NAME "[kernel]"

struct kernel_symbol {
    const char *name;
    const char *module; /* KERNEL_MODULE_NAME, "[ext4]" or "[bpf]" */
    uint64_t size;      /* 0 if it is unknown, or only that of a clone or a part */
};

struct string_pool;

/* For a function as the kernel lists it. Its name may be NULL. */
struct kernel_symbol kernel_symbol_of(struct string_pool *pool, const struct kallsyms_entry *entry);

struct kernel_symbols;

/*
 * Reads a file in the format of /proc/kallsyms on first use. NULL means the running kernel, which
 * is asked directly where possible. Its table is read again when an address lies in newer code.
 */
struct kernel_symbols *kernel_symbols_new(const char *path);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* Adds code that the kernel announced, such as a BPF program. It replaces what it overlaps. */
void kernel_symbols_add(struct kernel_symbols *symbols, uint64_t start, uint64_t size,
                        const char *name, const char *module);
/* False if no symbol is known to cover the address. */
bool kernel_symbols_look_up(struct kernel_symbols *symbols, uint64_t address,
                            struct kernel_symbol *symbol);
/* False if that might read the listing. Otherwise the name is NULL if there is none. */
bool kernel_symbols_look_up_quickly(struct kernel_symbols *symbols, uint64_t address,
                                    struct kernel_symbol *symbol);
/* It is read again when it is next needed. */
void kernel_symbols_forget_listing(struct kernel_symbols *symbols);

/* Whether the running kernel hides its addresses from us. Reads only a few lines. */
bool kernel_addresses_hidden(void);
