/* Stands for address_lookup.c where libbpf is older than 0.8. Names then come from kallsyms. */
#include "symbols/kernel/address_lookup.h"

struct address_lookup *address_lookup_new(void)
{
    return NULL;
}

void address_lookup_free(struct address_lookup *lookup)
{
    (void)lookup;
}

bool address_lookup_ask(struct address_lookup *lookup, uint64_t address,
                        struct kallsyms_entry *entry)
{
    (void)lookup, (void)address, (void)entry;
    return false;
}
