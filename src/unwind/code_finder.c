#include "unwind/code_finder.h"

/* A signature fills the bits that addresses do not use. No recording tells how many those are. */
static bool find_signed(struct code_finder *finder, const uint8_t *widths, uint64_t *address,
                        struct code_region *region)
{
    for (const uint8_t *width = widths; width && *width; width++) {
        uint64_t bare = *address & ((UINT64_C(1) << *width) - 1);
        if (bare != *address && finder->find(finder, bare - 1, region)) {
            *address = bare;
            return true;
        }
    }
    return false;
}

bool code_finder_locate(struct code_finder *finder, const struct architecture *architecture,
                        uint64_t *address, bool is_return, struct code_region *region,
                        struct site **site)
{
    uint64_t thumb_bit = *address & architecture->thumb_bit;
    *address -= thumb_bit;
    *site = NULL;
    if (!finder->find(finder, *address - is_return, region) &&
        !(is_return && find_signed(finder, architecture->address_widths, address, region)))
        return false;
    if (region->table)
        *site = unwind_table_site(region->table, *address + thumb_bit - region->bias, is_return);
    return true;
}
