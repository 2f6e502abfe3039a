/* Gathers what a profile says of each source file: who named it, and how old its code is. */
#include "process/source/sources_state.h"

#include "base/system.h"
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
    vector_for_each (property, &profile->properties)
        if (strcmp(property->key, PROPERTY_HOST) == 0 &&
            strcmp(property->value, host.nodename) != 0)
            return false;
    return profile_property(profile, PROPERTY_HOST);
}

static uint64_t bit_of_process(struct sources *sources, int32_t pid)
{
    const union map_value *owner = map_find(&sources->table.by_pid, (uint32_t)pid);
    size_t bit = 0;
    while (owner && bit < sources->owners_by_bit.count &&
           sources->owners_by_bit.items[bit] != owner->number)
        bit++;
    if (bit == OWNER_BITS)
        return 1;
    if (owner && bit == sources->owners_by_bit.count)
        vector_push(&sources->owners_by_bit, (size_t)owner->number);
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

static void add_claim(struct sources *sources, const struct profile *profile,
                      const struct function *function, const char *path, uint32_t line,
                      struct users users)
{
    if (!*path)
        return;
    union map_value *known = map_insert(&sources->claims, (uintptr_t)path);
    if (!known->pointer)
        known->pointer = arena_allocate(&sources->arena, sizeof(struct claim));
    struct claim *claim = known->pointer;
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

static void add_claims(struct sources *sources, const struct profile *profile, frame_id id,
                       struct users users)
{
    const struct frame *frame = &profile->frames.items[id];
    for (uint32_t i = 0; i < frame->location_count; i++) {
        const struct location *location = &frame->locations[i];
        const struct function *function = &profile->functions.items[location->function];
        add_claim(sources, profile, function, location->file, location->line, users);
        add_claim(sources, profile, function, function->file, function->line, users);
    }
}

/* A process that is still there, as under `top`, tells when it started. */
static struct users users_of_process(struct sources *sources, int32_t pid, struct map *starts)
{
    bool is_new = !map_find(starts, (uint32_t)pid);
    union map_value *start = map_insert(starts, (uint32_t)pid);
    if (is_new && sources->began && map_find(&sources->table.by_pid, (uint32_t)pid))
        start->number = process_start_date(pid);
    return (struct users){bit_of_process(sources, pid), start->number};
}

/* A caller precedes its callees, so one pass backwards takes the users to every frame. */
static void find_claims(struct sources *sources, const struct tally *tally)
{
    const struct profile *profile = sources->profile;
    AUTO_FREE struct users *stacks = allocate(profile->stacks.count, sizeof *stacks);
    AUTO_FREE struct users *frames = allocate(profile->frames.count, sizeof *frames);
    CLEANUP(map_free) struct map starts = {0};
    vector_for_each (event, &tally->events)
        vector_for_each (entry, &event->entries)
            add_users(
                &stacks[entry->stack],
                users_of_process(sources, process_of_thread(profile, entry->thread)->pid, &starts));
    for (size_t id = profile->stacks.count; id-- > 1;) {
        add_users(&stacks[profile->stacks.items[id].caller], stacks[id]);
        add_users(&frames[profile->stacks.items[id].frame], stacks[id]);
    }
    for (frame_id id = 1; id < profile->frames.count; id++)
        add_claims(sources, profile, id, frames[id]);
}

static void find_suppliers(struct sources *sources)
{
    vector_for_each (property, &sources->profile->properties) {
        if (strcmp(property->key, PROPERTY_SUPPLIER) != 0)
            continue;
        if (sources->suppliers.count == SUPPLIERS_MAX)
            sources->has_unknown_supplier = true;
        else
            vector_push(&sources->suppliers,
                        identity_of_user((uid_t)strtoul(property->value, NULL, 10)));
    }
}

static uid_t invoking_uid(void)
{
    const char *before_sudo = geteuid() == 0 ? getenv("SUDO_UID") : NULL;
    return before_sudo ? (uid_t)strtoul(before_sudo, NULL, 10) : geteuid();
}

static struct sources *start_sources(const struct profile *profile, const struct filters *filters,
                                     enum purpose purpose)
{
    struct sources *sources = allocate(1, sizeof *sources);
    sources->purpose = purpose;
    sources->filters = filters;
    sources->folder = profile_property(profile, PROPERTY_FOLDER);
    sources->own_root = root_of_folder("/");
    sources->invoker = identity_of_user(invoking_uid());
    sources->table = owner_table_of(profile);
    if (!was_recorded_here(profile))
        map_free(&sources->table.by_pid);
    vector_push(&sources->owners_by_bit, 0);
    return sources;
}

struct sources *sources_new(const struct totals *totals)
{
    struct sources *sources = start_sources(totals->profile, totals->filters, FOR_USER);
    sources->profile = totals->profile;
    sources->began = totals_start_date(totals);
    find_claims(sources, totals->tally);
    find_suppliers(sources);
    vector_for_each (property, &totals->profile->properties) {
        if (strcmp(property->key, PROPERTY_MADE_BY) != 0)
            continue;
        sources->has_unkept_input = true;
        sources->began = earlier_date(sources->began, strtoull(property->value, NULL, 10));
    }
    return sources;
}

struct sources *sources_for_page(const struct totals *totals)
{
    struct sources *sources = sources_new(totals);
    sources->purpose = FOR_PAGE;
    return sources;
}

struct sources *sources_for_recorder(const struct profile *profile, const struct filters *filters,
                                     const struct source_use *uses, size_t count)
{
    struct sources *sources = start_sources(profile, filters, FOR_RECORDER);
    for (const struct source_use *use = uses; use < uses + count; use++) {
        uint64_t owner = bit_of_process(sources, process_of_thread(profile, use->thread)->pid);
        add_claims(sources, profile, use->frame, (struct users){owner, use->started});
    }
    return sources;
}

static void sources_free(struct sources *sources)
{
    if (!sources)
        return;
    root_release(sources->own_root);
    owner_table_free(&sources->table);
    vector_free(&sources->owners_by_bit);
    map_free(&sources->claims);
    arena_free(&sources->arena);
    vector_for_each (supplier, &sources->suppliers)
        identity_free(supplier);
    vector_free(&sources->suppliers);
    identity_free(&sources->invoker);
    free(sources);
}

void sources_free_indirect(struct sources **sources)
{
    sources_free(*sources);
}
