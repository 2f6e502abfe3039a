/*
 * Reads the dynamic sections of the program and its libraries. Unlike dlsym(), this neither locks
 * nor allocates, and it never takes a program's stub of a function for the function.
 */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct loaded_object {
    uintptr_t base;
    const ElfW(Dyn) * dynamic; /* or NULL */
};

static inline struct loaded_object object_of_map(const struct link_map *map)
{
    return (struct loaded_object){map->l_addr, map->l_ld};
}

/* The program's. The libraries follow it in the order in which they were loaded. */
const struct link_map *first_link_map(void);

/* 0 or NULL if it has no such entry. */
uintptr_t dynamic_value(struct loaded_object object, long tag);
const void *dynamic_address(struct loaded_object object, long tag);
/* The default version of a symbol that it defines, or NULL. */
const ElfW(Sym) * exported_symbol(struct loaded_object object, const char *name);
/* Likewise its address. Not for an indirect function. */
void *exported_address(struct loaded_object object, const char *name);
