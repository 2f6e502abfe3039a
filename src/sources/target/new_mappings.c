#include "sources/target/new_mappings.h"

#include "base/hash.h"
#include "base/map.h"

void new_mappings_free(struct new_mappings *known)
{
    address_space_free(&known->mapped);
    *known = (struct new_mappings){0};
}

static uint64_t description_of(const struct memory_mapping *mapping)
{
    return hash_mix(hash_mix(hash_mix(mapping->start, mapping->size), mapping->inode),
                    mapping->file_offset);
}

static bool withdraw_all_but(struct new_mappings *known, const struct map *kept,
                             struct resolver *resolver, int32_t pid)
{
    struct address_space left = {0};
    address_space_for_each (region, &known->mapped) {
        if (map_find(kept, region->bias))
            address_space_map(&left, region);
        else if (!known->only_adds)
            resolver_unmap(resolver, pid, region->start, region->end);
    }
    bool has_changed = left.count < known->mapped.count;
    address_space_free(&known->mapped);
    known->mapped = left;
    return has_changed;
}

static void look_for_loader(struct new_mappings *known, struct resolver *resolver,
                            const struct memory_mapping *mapping)
{
    uint64_t bias;
    const struct binary *binary =
        known->loader.state ? NULL
                            : resolver_binary_at(resolver, mapping->pid, mapping->start, &bias);
    if (binary)
        known->loader = loader_in(binary, bias);
}

/* It has to be read before the loader can be found, but it holds until the first unload. */
static uint32_t stamp_of_first_list(const struct new_mappings *known,
                                    const struct mapping_list *list)
{
    uint32_t now =
        list->mappings.count ? loader_read_stamp(&known->loader, list->mappings.items[0].tid) : 0;
    return has_unloaded_between(loader_stamp(0, 0), now) ? 0 : now;
}

/* A library may be replaced between its listing and its opening. Only a later stamp tells. */
static void check_files(const struct new_mappings *known, const struct mapping_list *list,
                        uint32_t stamp, struct resolver *resolver, const struct moment *moment)
{
    if (!stamp || !list->mappings.count)
        return;
    /* One that has ended may have unloaded more, if it ever did. */
    uint32_t now = loader_read_stamp(&known->loader, list->mappings.items[0].tid);
    if (!loader_has_unloaded(stamp, now ?: loader_stamp(0, 0)))
        return;
    vector_for_each (listed, &list->mappings) {
        struct memory_mapping mapping = *listed;
        mapping.is_outdated = true;
        if (mapping.inode && mapping.is_private)
            resolver_map(resolver, moment, &mapping);
    }
}

bool new_mappings_tell(struct new_mappings *known, const struct mapping_list *list, uint32_t stamp,
                       struct resolver *resolver, const struct moment *moment)
{
    CLEANUP(map_free) struct map listed = {0};
    vector_for_each (mapping, &list->mappings)
        map_insert(&listed, description_of(mapping));
    bool has_changed = withdraw_all_but(known, &listed, resolver, moment->pid);
    /* The same description may now stand for a new file, which has taken over the inode. */
    bool has_unloaded = stamp && (!known->stamp || loader_has_unloaded(stamp, known->stamp));
    vector_for_each (mapping, &list->mappings) {
        uint64_t description = description_of(mapping);
        const struct region *told = address_space_find(&known->mapped, mapping->start);
        bool is_new = !told || told->bias != description;
        if (is_new || (has_unloaded && mapping->inode && mapping->is_private))
            resolver_map(resolver, moment, mapping);
        if (!is_new)
            continue;
        has_changed = true;
        address_space_map(
            &known->mapped,
            &(struct region){mapping->start, mapping->start + mapping->size, description, NULL});
        look_for_loader(known, resolver, mapping);
    }
    check_files(known, list, stamp, resolver, moment);
    known->stamp = stamp ? stamp : stamp_of_first_list(known, list);
    return has_changed;
}

bool new_mappings_are_in_doubt(const struct new_mappings *known, uint32_t stamp)
{
    return stamp && known->loader.state &&
           !(known->stamp && loader_mappings_hold(known->stamp, stamp));
}
