/* Gathers what a profile says of each source file: who named it, and how old its code is. */
#include "process/source/finder.h"

#include "process/source/age.h"

#include <sys/utsname.h>
#include <unistd.h>

enum {
    /* The owners that can be told apart, one bit each. The first is the unknown one. */
    OWNER_BITS = 64,
    SUPPLIERS_MAX = 16,
};

/* A uid means nothing on another machine. */
static bool was_recorded_here(const struct profile *profile)
{
    struct utsname host = {0};
    uname(&host);
    property_for_each (property, profile, PROPERTY_HOST)
        if (strcmp(property->value, host.nodename) != 0)
            return false;
    return profile_property(profile, PROPERTY_HOST);
}

static uint64_t bit_of_process(struct source_finder *finder, int32_t pid)
{
    const union map_value *owner = map_find(&finder->table.by_pid, (uint32_t)pid);
    size_t bit = 0;
    while (owner && bit < finder->owners_by_bit.count &&
           finder->owners_by_bit.items[bit] != owner->number)
        bit++;
    if (bit == OWNER_BITS)
        return 1;
    if (owner && bit == finder->owners_by_bit.count)
        vector_push(&finder->owners_by_bit, (size_t)owner->number);
    return UINT64_C(1) << bit;
}

/* The processes that have run some code. */
struct users {
    uint64_t owners;
    uint64_t started; /* the earliest */
};

static void add_users(struct users *sum, struct users added)
{
    sum->owners |= added.owners;
    sum->started = earlier_date(sum->started, added.started);
}

static void add_claim(struct source_finder *finder, const struct profile *profile,
                      const struct function *function, const char *path, uint32_t line,
                      struct users users)
{
    if (!*path)
        return;
    struct claim *claim = map_find_or_add(&finder->claims, (uintptr_t)path, sizeof *claim);
    claim->namers |= users.owners;
    claim->started = earlier_date(claim->started, users.started);
    claim->last_line = (uint32_t)max_u64(claim->last_line, line);
    claim->from_debug_info |= function->from_debug_info;
    const char *binary = profile->modules.items[function->module].path;
    size_t position = 0;
    while (position < claim->binary_count && claim->binaries[position] != binary)
        position++;
    if (function->kind == CODE_NATIVE && binary[0] == '/' && position == claim->binary_count &&
        position < BINARIES_MAX)
        claim->binaries[claim->binary_count++] = binary;
}

static void add_claims(struct source_finder *finder, const struct profile *profile, frame_id id,
                       struct users users)
{
    const struct frame *frame = &profile->frames.items[id];
    for (uint32_t i = 0; i < frame->location_count; i++) {
        const struct location *location = &frame->locations[i];
        const struct function *function = &profile->functions.items[location->function];
        add_claim(finder, profile, function, location->file, location->line, users);
        add_claim(finder, profile, function, function->file, function->line, users);
    }
}

/* A process that is still there, as under `top`, tells when it started. */
static struct users users_of_process(struct source_finder *finder, int32_t pid, struct map *starts)
{
    bool is_new = !map_find(starts, (uint32_t)pid);
    union map_value *start = map_insert(starts, (uint32_t)pid);
    if (is_new && finder->began && map_find(&finder->table.by_pid, (uint32_t)pid))
        start->number = process_start_date(pid);
    return (struct users){bit_of_process(finder, pid), start->number};
}

/* A caller precedes its callees, so one pass backwards takes the users to every frame. */
static void find_claims(struct source_finder *finder, const struct tally *tally)
{
    const struct profile *profile = finder->profile;
    AUTO_FREE struct users *stacks = allocate(profile->stacks.count, sizeof *stacks);
    AUTO_FREE struct users *frames = allocate(profile->frames.count, sizeof *frames);
    CLEANUP(map_free) struct map starts = {0};
    vector_for_each (event, &tally->events)
        vector_for_each (entry, &event->entries)
            add_users(
                &stacks[entry->stack],
                users_of_process(finder, process_of_thread(profile, entry->thread)->pid, &starts));
    for (size_t id = profile->stacks.count; id-- > 1;) {
        add_users(&stacks[profile->stacks.items[id].caller], stacks[id]);
        add_users(&frames[profile->stacks.items[id].frame], stacks[id]);
    }
    for (frame_id id = 1; id < profile->frames.count; id++)
        add_claims(finder, profile, id, frames[id]);
}

static void find_suppliers(struct source_finder *finder)
{
    property_for_each (property, finder->profile, PROPERTY_SUPPLIER) {
        if (finder->suppliers.count == SUPPLIERS_MAX)
            finder->has_unknown_supplier = true;
        else
            vector_push(&finder->suppliers,
                        identity_of_user((uid_t)strtoul(property->value, NULL, 10)));
    }
}

static uid_t invoking_uid(void)
{
    const char *before_sudo = geteuid() == 0 ? getenv("SUDO_UID") : NULL;
    return before_sudo ? (uid_t)strtoul(before_sudo, NULL, 10) : geteuid();
}

static struct source_finder start_finder(const struct profile *profile,
                                         const struct filters *filters, enum source_purpose purpose)
{
    struct source_finder finder = {.purpose = purpose,
                                   .filters = filters,
                                   .folder = profile_property(profile, PROPERTY_FOLDER),
                                   .own_root = root_of_folder("/"),
                                   .invoker = identity_of_user(invoking_uid()),
                                   .table = owner_table_of(profile)};
    if (!was_recorded_here(profile))
        map_free(&finder.table.by_pid);
    vector_push(&finder.owners_by_bit, 0);
    return finder;
}

struct source_finder source_finder_new(const struct totals *totals, enum source_purpose purpose)
{
    struct source_finder finder = start_finder(totals->profile, totals->filters, purpose);
    finder.profile = totals->profile;
    finder.began = profile_start_date(totals->profile);
    find_claims(&finder, totals->tally);
    find_suppliers(&finder);
    property_for_each (property, totals->profile, PROPERTY_MADE_BY) {
        finder.has_unkept_input = true;
        finder.began = earlier_date(finder.began, strtoull(property->value, NULL, 10));
    }
    return finder;
}

struct source_finder source_finder_for_recorder(const struct profile *profile,
                                                const struct filters *filters,
                                                const struct source_use *uses, size_t count)
{
    struct source_finder finder = start_finder(profile, filters, SOURCE_FOR_RECORDER);
    for (const struct source_use *use = uses; count && use < uses + count; use++) {
        uint64_t owner = bit_of_process(&finder, process_of_thread(profile, use->thread)->pid);
        add_claims(&finder, profile, use->frame, (struct users){owner, use->started});
    }
    return finder;
}

void source_finder_free(struct source_finder *finder)
{
    root_release(finder->own_root);
    owner_table_free(&finder->table);
    vector_free(&finder->owners_by_bit);
    map_free_with_values(&finder->claims);
    vector_for_each (supplier, &finder->suppliers)
        identity_free(supplier);
    vector_free(&finder->suppliers);
    identity_free(&finder->invoker);
    *finder = (struct source_finder){0};
}
