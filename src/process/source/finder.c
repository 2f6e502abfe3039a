/* Finds the text for a path: in the profile, in its place, or in a folder of --source-path. */
#include "process/source/finder.h"

#include "base/system.h"
#include "process/source/access.h"
#include "process/source/age.h"
#include "profile/kept_sources.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#define VOUCH_REMEDY "Record again, or name a folder that has the right version with --source-path."

/* The look-up of one path. */
struct search {
    const struct source_finder *finder;
    const struct claim *claim;
    uint64_t version; /* that the file must have, or 0 */
    bool checks_dates;
    struct source_file *file;
    struct error *error;
    bool has_reason;   /* the error holds something better than "no such file" */
    struct stat stale; /* of the original, if it has changed since it was recorded */
};

static const struct claim *claim_on(const struct source_finder *finder, const char *path)
{
    static const struct claim none;
    return map_pointer(&finder->claims, (uintptr_t)path) ?: &none;
}

static enum source_age age_of(const struct source_finder *finder, const struct claim *claim,
                              const struct root *root, const struct source_file *file)
{
    struct code_dates dates = {.started = claim->started, .recorded = finder->began};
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
    enum source_age age = age_of(search->finder, search->claim, root, file);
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
    audience.only_source_code = search->finder->purpose != SOURCE_FOR_USER;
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
    vector_for_each (rule, &search->finder->filters->source_paths) {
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
    vector_for_each (folder, &search->finder->filters->source_paths)
        if (try_in_folder(search, *folder, path, true))
            return true;
    return false;
}

/* The owner's root, if it is ours or if one of its processes still has it. */
static struct root *root_of_owner(const struct source_finder *finder, const struct owner *owner)
{
    if (!owner->root)
        return root_retain(finder->own_root);
    vector_for_each (pid, &owner->pids) {
        struct root *root = root_of_process(*pid);
        if (root && root->fingerprint == owner->root)
            return root;
        root_release(root);
    }
    /* Such as a service that only had a /tmp of its own. */
    bool same_folder = finder->own_root && finder->own_root->fingerprint == owner->root;
    return same_folder ? root_retain(finder->own_root) : NULL;
}

static bool try_relative(struct search *search, const struct root *root,
                         const struct audience *audience, const char *path)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    const char *folders[] = {search->finder->folder, here};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FREE char *whole = folders[i] ? format_string("%s/%s", folders[i], path) : NULL;
        if (whole && try_path(search, root, *audience, NULL, whole))
            return true;
    }
    return false;
}

static bool try_as_owner(struct search *search, const struct owner *owner, const char *path)
{
    const struct source_finder *finder = search->finder;
    struct root *root = root_of_owner(finder, owner->is_known ? owner : &(struct owner){0});
    if (!root) {
        if (!search->has_reason)
            fail(search->error, "Name the folder of a copy with --source-path.",
                 "%s is in a container that has ended or is not yours", path);
        search->has_reason = true;
        return false;
    }
    struct audience audience = {.is_anyone = finder->has_unknown_supplier ||
                                             (!owner->is_known && finder->invoker.user == 0)};
    vector_push(&audience.members, owner->is_known ? &owner->identity : &finder->invoker);
    vector_for_each (supplier, &finder->suppliers)
        vector_push(&audience.members, supplier);
    bool found = path[0] == '/' ? try_path(search, root, audience, NULL, path)
                                : try_relative(search, root, &audience, path);
    vector_free(&audience.members);
    root_release(root);
    return found;
}

static bool try_original(struct search *search, const char *path)
{
    const struct source_finder *finder = search->finder;
    uint64_t bits = search->claim->namers ?: 1;
    for (size_t bit = finder->owners_by_bit.count; bit-- > 0;) {
        const struct owner *owner = &finder->table.owners.items[finder->owners_by_bit.items[bit]];
        if ((bits >> bit & 1) && try_as_owner(search, owner, path))
            return true;
    }
    return false;
}

static bool find_on_disk(struct search *search, const char *path, bool may_use_original)
{
    /* Even if it will not do, the original tells which file is known to have changed. */
    bool has_original = try_original(search, path);
    struct source_file original = *search->file;
    *search->file = (struct source_file){0};
    bool is_replaced = try_replacements(search, path);
    /* A folder matches by as little as the file's name, so an unchanged original is better. */
    if (!is_replaced && has_original && may_use_original) {
        *search->file = original;
        return true;
    }
    source_file_free(&original);
    return is_replaced || try_folders(search, path);
}

bool source_finder_read(const struct source_finder *finder, const char *path,
                        struct source_file *file, struct error *error)
{
    if (!*path)
        return fail(error, "Build it with -g, or install its debug information, and record again.",
                    "the profile names no source file");
    if ((path[0] == '<' && ends_with(path, ">")) || strlen(path) >= PATH_MAX)
        return fail(error, NULL, "%s is not a file", path);
    const struct profile *profile = finder->profile;
    enum source_knowledge kept =
        profile ? kept_source_version(profile, path).knowledge : SOURCE_NOT_KEPT;
    if (kept == SOURCE_MIXED)
        return fail(error, "Look at each input alone.", "the inputs have different versions of %s",
                    path);
    bool has_lines = kept == SOURCE_KEPT && !finder->has_unkept_input;
    if (has_lines && finder->purpose == SOURCE_FOR_PAGE &&
        source_file_from_profile(file, profile, path))
        return true;
    struct search search = {
        .finder = finder,
        .claim = claim_on(finder, path),
        .version = kept == SOURCE_KEPT ? kept_source_version(profile, path).version : 0,
        .checks_dates = !has_lines,
        .file = file,
        .error = error};
    /* Whoever knows a file's version has had the file. */
    bool is_unproven = finder->purpose == SOURCE_FOR_PAGE && kept == SOURCE_NOT_KEPT &&
                       !search.claim->from_debug_info;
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

bool source_finder_has_changed(const struct source_finder *finder, const char *path)
{
    enum source_knowledge kept = kept_source_version(finder->profile, path).knowledge;
    if (kept == SOURCE_EDITED || kept == SOURCE_MIXED)
        return true;
    /* Dates say little of a profile from elsewhere. */
    if (kept == SOURCE_NOT_KEPT && (!finder->table.by_pid.count || finder->began <= 1))
        return false;
    CLEANUP(source_file_free) struct source_file file = {0};
    struct error error = {0};
    struct search search = {.finder = finder,
                            .claim = claim_on(finder, path),
                            .version = kept_source_version(finder->profile, path).version,
                            .checks_dates = kept == SOURCE_NOT_KEPT,
                            .file = &file,
                            .error = &error};
    return *path && !try_original(&search, path) && error.number == ESTALE;
}

bool source_finder_is_current(const struct source_finder *finder, const char *path,
                              const struct source_file *file)
{
    const struct claim *claim = claim_on(finder, path);
    return claim->last_line <= max_u64(file->line_count, 1) &&
           age_of(finder, claim, NULL, file) == SOURCE_IS_CURRENT;
}
