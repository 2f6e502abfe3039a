#include "runtimes/python/same_line.h"

#include "base/vector.h"

enum {
    SIGHTINGS_MAX = 32 /* beyond it, a file is being compiled again and again */
};

struct sighting {
    int32_t pid;
    uint32_t number;
    uint64_t address;
};

struct site {
    VECTOR(struct sighting) sightings;
    uint32_t last_number;
};

void same_line_table_free(struct same_line_table *table)
{
    map_for_each (entry, &table->sites) {
        vector_free(&((struct site *)entry->value.pointer)->sightings);
        free(entry->value.pointer);
    }
    map_free(&table->sites);
}

/*
 * A fork keeps the addresses, and other processes have their own. So they share a function only
 * while its line is not known to have two.
 */
uint32_t same_line_number(struct same_line_table *table, uint64_t site_hash, int32_t pid,
                          uint64_t address)
{
    union map_value *known = map_insert(&table->sites, site_hash);
    if (!known->pointer)
        known->pointer = allocate(1, sizeof(struct site));
    struct site *site = known->pointer;
    bool has_another = site->last_number > 0;
    vector_for_each (sighting, &site->sightings) {
        if (sighting->address == address)
            return sighting->number;
        has_another |= sighting->pid == pid;
    }
    if (site->sightings.count == SIGHTINGS_MAX)
        return site->last_number;
    site->last_number += has_another;
    vector_push(&site->sightings, (struct sighting){pid, site->last_number, address});
    return site->last_number;
}
