#include "process/sources.h"

#include "base/system.h"
#include "process/owners.h"
#include "process/source_access.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    SOURCE_SIZE_MAX = 16 << 20,
    /* The owners that can be told apart, one bit each. The first is the unknown one. */
    OWNER_BITS = 64,
    SUPPLIERS_MAX = 16,
};

struct sources {
    const struct profile *profile;
    const struct filters *filters;
    struct root *own_root;
    struct owner_table table;
    VECTOR(size_t) owners_by_bit;
    struct map namers; /* by the address of a path: the bits of the owners who named it */
    VECTOR(struct identity) suppliers;
    bool has_unknown_supplier;
    struct identity invoker; /* stands in for unknown owners, unless it is root */
    uint64_t began;          /* on the real-time clock; 0 if unknown */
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

static uint64_t bit_of_thread(struct sources *sources, thread_id thread)
{
    int32_t pid = process_of_thread(sources->profile, thread)->pid;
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

/* A caller precedes its callees, so one pass backwards takes the bits to every frame. */
static void find_namers(struct sources *sources, const struct tally *tally)
{
    const struct profile *profile = sources->profile;
    AUTO_FREE uint64_t *stacks = allocate(profile->stacks.count, sizeof *stacks);
    AUTO_FREE uint64_t *frames = allocate(profile->frames.count, sizeof *frames);
    vector_for_each (event, &tally->events)
        vector_for_each (entry, &event->entries)
            stacks[entry->stack] |= bit_of_thread(sources, entry->thread);
    for (size_t id = profile->stacks.count; id-- > 1;) {
        stacks[profile->stacks.items[id].caller] |= stacks[id];
        frames[profile->stacks.items[id].frame] |= stacks[id];
    }
    for (size_t id = 1; id < profile->frames.count; id++) {
        const struct frame *frame = &profile->frames.items[id];
        for (uint32_t i = 0; i < frame->location_count; i++) {
            const struct location *location = &frame->locations[i];
            const char *definition = profile->functions.items[location->function].file;
            map_insert(&sources->namers, (uintptr_t)location->file)->number |= frames[id];
            map_insert(&sources->namers, (uintptr_t)definition)->number |= frames[id];
        }
    }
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

struct sources *sources_new(const struct totals *totals)
{
    const struct profile *profile = totals->profile;
    struct sources *sources = allocate(1, sizeof *sources);
    sources->profile = profile;
    sources->filters = totals->filters;
    sources->own_root = root_of_folder("/");
    sources->invoker = identity_of_user(invoking_uid());
    sources->table = owner_table_of(profile);
    if (!was_recorded_here(profile))
        map_free(&sources->table.by_pid);
    vector_push(&sources->owners_by_bit, 0);
    find_namers(sources, totals->tally);
    find_suppliers(sources);
    sources->began = totals_start_date(totals);
    return sources;
}

static void sources_free(struct sources *sources)
{
    if (!sources)
        return;
    root_release(sources->own_root);
    owner_table_free(&sources->table);
    vector_free(&sources->owners_by_bit);
    map_free(&sources->namers);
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

void source_file_free(struct source_file *file)
{
    free(file->path);
    vector_free(&file->lines);
    buffer_free(&file->text);
    *file = (struct source_file){0};
}

static void split_lines(struct source_file *file)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *next = buffer_text(&file->text);
    next += starts_with(next, byte_order_mark) ? strlen(byte_order_mark) : 0;
    while (*next) {
        vector_push(&file->lines, next);
        char *end = next + strcspn(next, "\r\n");
        next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
    }
}

/* The look-up of one path. */
struct search {
    const struct sources *sources;
    struct source_file *file;
    struct error *error;
    bool has_reason; /* the error holds something better than "no such file" */
};

static bool load(struct search *search, int descriptor, const char *path, struct error *error)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || status.st_size > SOURCE_SIZE_MAX)
        return fail(error, NULL, "%s is larger than %d MB", path, SOURCE_SIZE_MAX >> 20);
    CLEANUP(buffer_free) struct buffer text = {0};
    size_t size = (size_t)status.st_size;
    ssize_t taken = pread(descriptor, buffer_extend(&text, size + 1), size, 0);
    if (taken < 0)
        return fail_errno(error, NULL, "cannot read %s", path);
    text.size = (size_t)taken;
    if (memchr(text.bytes, '\0', text.size))
        return fail(error, NULL, "%s is not text", path);
    uint64_t began = search->sources->began;
    source_file_free(search->file);
    *search->file = (struct source_file){
        .path = copy_string(path),
        .changed = began && nanoseconds_of(status.st_mtim) > began,
        .text = text,
    };
    text = (struct buffer){0};
    split_lines(search->file);
    return true;
}

/* `folder` is what to show in front of the path, if that is not relative to the real root. */
static bool try_path(struct search *search, const struct root *root,
                     const struct audience *audience, const char *folder, const char *path)
{
    struct error error = {0};
    AUTO_CLOSE int descriptor = source_open(root, audience, path, &error);
    AUTO_FREE char *shown = format_string("%s%s%s", folder, *folder ? "/" : "", path);
    if (descriptor >= 0 && load(search, descriptor, shown, &error))
        return true;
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
        found = try_path(search, root, &(struct audience){0}, folder, rest);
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
    const char *folders[] = {profile_property(search->sources->profile, PROPERTY_FOLDER), here};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FREE char *whole = folders[i] ? format_string("%s/%s", folders[i], path) : NULL;
        if (whole && try_path(search, root, audience, "", whole))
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
    bool found = path[0] == '/' ? try_path(search, root, &audience, "", path)
                                : try_relative(search, root, &audience, path);
    vector_free(&audience.members);
    root_release(root);
    return found;
}

static bool try_original(struct search *search, const char *path)
{
    const struct sources *sources = search->sources;
    const union map_value *namers = map_find(&sources->namers, (uintptr_t)path);
    uint64_t bits = namers && namers->number ? namers->number : 1;
    for (size_t bit = sources->owners_by_bit.count; bit-- > 0;) {
        const struct owner *owner = &sources->table.owners.items[sources->owners_by_bit.items[bit]];
        if ((bits >> bit & 1) && try_as_owner(search, owner, path))
            return true;
    }
    return false;
}

bool sources_read(const struct sources *sources, const char *path, struct source_file *file,
                  struct error *error)
{
    if (!*path)
        return fail(error, "Build it with -g, or install its debug information, and record again.",
                    "the profile names no source file");
    if ((path[0] == '<' && ends_with(path, ">")) || strlen(path) >= PATH_MAX)
        return fail(error, NULL, "%s is not a file", path);
    fail(error, "If it has moved, name its folder with --source-path.", "%s is not there", path);
    struct search search = {.sources = sources, .file = file, .error = error};
    /* A folder matches by as little as the file's name, so an unchanged original is better. */
    if (try_replacements(&search, path) || (try_original(&search, path) && !file->changed))
        return true;
    return try_folders(&search, path) || file->path;
}
