#include "process/sources.h"

#include "base/system.h"
#include "process/owners.h"
#include "process/source_access.h"
#include "process/source_age.h"
#include "profile/kept_sources.h"

#include <errno.h>
#include <limits.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    /* The owners that can be told apart, one bit each. The first is the unknown one. */
    OWNER_BITS = 64,
    SUPPLIERS_MAX = 16,
    BINARIES_MAX = 8, /* whose dates are looked at for one file */
};

#define VOUCH_REMEDY "Record again, or name a folder that has the right version with --source-path."

enum purpose {
    FOR_USER,
    FOR_PAGE,
    FOR_RECORDER,
};

/* What the profile says of one path. */
struct claim {
    uint64_t namers; /* the bits of the owners who named it */
    uint64_t started;
    uint32_t last_line;
    bool from_debug_info;
    size_t binary_count;
    const char *binaries[BINARIES_MAX];
};

struct sources {
    enum purpose purpose;
    const struct profile *profile; /* NULL for a recorder */
    const struct filters *filters;
    const char *folder; /* where it was recorded, or NULL */
    struct root *own_root;
    struct owner_table table;
    VECTOR(size_t) owners_by_bit;
    struct map claims; /* by the address of a path */
    struct arena arena;
    VECTOR(struct identity) suppliers;
    bool has_unknown_supplier;
    struct identity invoker; /* stands in for unknown owners, unless it is root */
    uint64_t began;          /* the date of the oldest input; 0 if unknown */
    bool has_unkept_input;   /* which has no version of any file */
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

/* The look-up of one path. */
struct search {
    const struct sources *sources;
    const struct claim *claim;
    uint64_t version; /* that the file must have, or 0 */
    bool checks_dates;
    struct source_file *file;
    struct error *error;
    bool has_reason;   /* the error holds something better than "no such file" */
    struct stat stale; /* of the original, if it has changed since it was recorded */
};

static const struct claim *claim_on(const struct sources *sources, const char *path)
{
    static const struct claim none;
    return map_pointer(&sources->claims, (uintptr_t)path) ?: &none;
}

static enum source_age age_of(const struct sources *sources, const struct claim *claim,
                              const struct root *root, const struct source_file *file)
{
    struct code_dates dates = {.started = claim->started, .recorded = sources->began};
    for (size_t i = 0; root && i < claim->binary_count; i++) {
        AUTO_CLOSE int binary = root_open(root, claim->binaries[i]);
        struct stat status;
        if (binary >= 0 && fstat(binary, &status) == 0)
            dates.built = earlier_date(dates.built, nanoseconds_of(status.st_mtim));
    }
    return source_age_of(&file->status, &dates);
}

static bool fail_as_changed(struct error *error, const char *path, const char *how)
{
    fail(error, VOUCH_REMEDY, "%s %s", path, how);
    error->number = ESTALE;
    return false;
}

/* `root` is that of the binaries, or NULL if the user has named the file's folder. */
static bool check_text(struct search *search, const struct root *root, struct source_file *file,
                       struct error *error)
{
    const char *since_recording = source_age_description(SOURCE_IS_NEWER_THAN_PROFILE);
    if (search->version && file->version != search->version)
        return fail_as_changed(error, file->path, since_recording);
    if (!search->checks_dates)
        return true;
    bool is_original =
        file->status.st_dev == search->stale.st_dev && file->status.st_ino == search->stale.st_ino;
    enum source_age age = age_of(search->sources, search->claim, root, file);
    if (root && age == SOURCE_IS_NEWER_THAN_PROFILE)
        search->stale = file->status;
    if (age != SOURCE_IS_CURRENT && (root || is_original))
        return fail_as_changed(error, file->path, source_age_description(age));
    /* An empty module has line 1. */
    if (!search->version && search->claim->last_line > max_u64(file->line_count, 1))
        return fail_as_changed(error, file->path, "is shorter than the one that ran");
    if (age != SOURCE_IS_CURRENT)
        file->doubt = "This file from --source-path is newer than the code that ran, and the "
                      "profile cannot tell whether its text is the same.";
    return true;
}

/* `folder` is one that the user has named, and `path` is then relative to it. Or it is NULL. */
static bool try_path(struct search *search, const struct root *root, struct audience audience,
                     const char *folder, const char *path)
{
    struct error error = {0};
    audience.only_source_code = search->sources->purpose != FOR_USER;
    AUTO_CLOSE int descriptor = source_open(root, &audience, path, &error);
    AUTO_FREE char *shown = format_string("%s%s%s", folder ?: "", folder ? "/" : "", path);
    if (descriptor >= 0 && source_file_load(search->file, descriptor, shown, &error) &&
        check_text(search, folder ? NULL : root, search->file, &error))
        return true;
    source_file_free(search->file);
    if (!search->has_reason && error.number != ENOENT) {
        *search->error = error;
        search->has_reason = true;
    }
    return false;
}

/* The user has named the folder, so our own rights apply in it, and no link leads out of it. */
static bool try_in_folder(struct search *search, const char *folder, const char *path,
                          bool any_ending)
{
    struct root *root = root_of_folder(folder);
    bool found = false;
    for (const char *rest = path; root && rest && !found;
         rest = any_ending ? strchr(rest, '/') : NULL) {
        rest += strspn(rest, "/");
        found = try_path(search, root, (struct audience){0}, folder, rest);
    }
    root_release(root);
    return found;
}

static bool try_replacements(struct search *search, const char *path)
{
    vector_for_each (rule, &search->sources->filters->source_paths) {
        const char *equals = strchr(*rule, '=');
        size_t length = equals ? (size_t)(equals - *rule) : 0;
        if (length && strncmp(path, *rule, length) == 0 &&
            (path[length] == '/' || path[length - 1] == '/') &&
            try_in_folder(search, equals + 1, path + length, false))
            return true;
    }
    return false;
}

static bool try_folders(struct search *search, const char *path)
{
    vector_for_each (folder, &search->sources->filters->source_paths)
        if (try_in_folder(search, *folder, path, true))
            return true;
    return false;
}

/* The owner's root, if it is ours or if one of its processes still has it. */
static struct root *root_of_owner(const struct sources *sources, const struct owner *owner)
{
    if (!owner->root)
        return root_retain(sources->own_root);
    vector_for_each (pid, &owner->pids) {
        struct root *root = root_of_process(*pid);
        if (root && root_fingerprint(root) == owner->root)
            return root;
        root_release(root);
    }
    /* Such as a service that only had a /tmp of its own. */
    bool same_folder = sources->own_root && root_fingerprint(sources->own_root) == owner->root;
    return same_folder ? root_retain(sources->own_root) : NULL;
}

static bool try_relative(struct search *search, const struct root *root,
                         const struct audience *audience, const char *path)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    const char *folders[] = {search->sources->folder, here};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FREE char *whole = folders[i] ? format_string("%s/%s", folders[i], path) : NULL;
        if (whole && try_path(search, root, *audience, NULL, whole))
            return true;
    }
    return false;
}

static bool try_as_owner(struct search *search, const struct owner *owner, const char *path)
{
    const struct sources *sources = search->sources;
    struct root *root = root_of_owner(sources, owner->is_known ? owner : &(struct owner){0});
    if (!root) {
        if (!search->has_reason)
            fail(search->error, "Name the folder of a copy with --source-path.",
                 "%s is in a container that has ended or is not yours", path);
        search->has_reason = true;
        return false;
    }
    struct audience audience = {.is_anyone = sources->has_unknown_supplier ||
                                             (!owner->is_known && sources->invoker.user == 0)};
    vector_push(&audience.members, owner->is_known ? &owner->identity : &sources->invoker);
    vector_for_each (supplier, &sources->suppliers)
        vector_push(&audience.members, supplier);
    bool found = path[0] == '/' ? try_path(search, root, audience, NULL, path)
                                : try_relative(search, root, &audience, path);
    vector_free(&audience.members);
    root_release(root);
    return found;
}

static bool try_original(struct search *search, const char *path)
{
    const struct sources *sources = search->sources;
    uint64_t bits = search->claim->namers ?: 1;
    for (size_t bit = sources->owners_by_bit.count; bit-- > 0;) {
        const struct owner *owner = &sources->table.owners.items[sources->owners_by_bit.items[bit]];
        if ((bits >> bit & 1) && try_as_owner(search, owner, path))
            return true;
    }
    return false;
}

static bool find_on_disk(struct search *search, const char *path, bool may_use_original)
{
    /* Even if it will not do, the original tells which file is known to have changed. */
    bool has_original = try_original(search, path);
    CLEANUP(source_file_free) struct source_file original = *search->file;
    *search->file = (struct source_file){0};
    if (try_replacements(search, path))
        return true;
    /* A folder matches by as little as the file's name, so an unchanged original is better. */
    if (!has_original || !may_use_original)
        return try_folders(search, path);
    *search->file = original;
    original = (struct source_file){0};
    return true;
}

bool sources_read(const struct sources *sources, const char *path, struct source_file *file,
                  struct error *error)
{
    if (!*path)
        return fail(error, "Build it with -g, or install its debug information, and record again.",
                    "the profile names no source file");
    if ((path[0] == '<' && ends_with(path, ">")) || strlen(path) >= PATH_MAX)
        return fail(error, NULL, "%s is not a file", path);
    const struct profile *profile = sources->profile;
    enum source_knowledge kept = profile ? kept_source_knowledge(profile, path) : SOURCE_NOT_KEPT;
    if (kept == SOURCE_MIXED)
        return fail(error, "Look at each input alone.", "the inputs have different versions of %s",
                    path);
    bool has_lines = kept == SOURCE_KEPT && !sources->has_unkept_input;
    if (has_lines && sources->purpose == FOR_PAGE && source_file_from_profile(file, profile, path))
        return true;
    struct search search = {.sources = sources,
                            .claim = claim_on(sources, path),
                            .version = kept == SOURCE_KEPT ? kept_source_version(profile, path) : 0,
                            .checks_dates = !has_lines,
                            .file = file,
                            .error = error};
    /* Whoever knows a file's version has had the file. */
    bool is_unproven =
        sources->purpose == FOR_PAGE && kept == SOURCE_NOT_KEPT && !search.claim->from_debug_info;
    search.has_reason = kept == SOURCE_EDITED || is_unproven;
    if (kept == SOURCE_EDITED)
        fail_as_changed(error, path, "has changed since its code was built or loaded");
    else if (is_unproven)
        fail(error, "If you trust the profile, name the file's folder with --source-path.",
             "the profile has not kept %s", path);
    else
        fail(error, "If it has moved, name its folder with --source-path.", "%s is not there",
             path);
    if (!find_on_disk(&search, path, !search.has_reason))
        return has_lines && source_file_from_profile(file, profile, path);
    if (kept == SOURCE_EDITED)
        file->doubt = "This file is from --source-path. The recorder found it newer than the code "
                      "that ran.";
    return true;
}

bool sources_has_changed(const struct sources *sources, const char *path)
{
    enum source_knowledge kept = kept_source_knowledge(sources->profile, path);
    if (kept == SOURCE_EDITED || kept == SOURCE_MIXED)
        return true;
    /* Dates say little of a profile from elsewhere. */
    if (kept == SOURCE_NOT_KEPT && (!sources->table.by_pid.count || sources->began <= 1))
        return false;
    CLEANUP(source_file_free) struct source_file file = {0};
    struct error error = {0};
    struct search search = {.sources = sources,
                            .claim = claim_on(sources, path),
                            .version = kept_source_version(sources->profile, path),
                            .checks_dates = kept == SOURCE_NOT_KEPT,
                            .file = &file,
                            .error = &error};
    return *path && !try_original(&search, path) && error.number == ESTALE;
}

bool sources_is_current(const struct sources *sources, const char *path,
                        const struct source_file *file)
{
    const struct claim *claim = claim_on(sources, path);
    return claim->last_line <= max_u64(file->line_count, 1) &&
           age_of(sources, claim, NULL, file) == SOURCE_IS_CURRENT;
}
