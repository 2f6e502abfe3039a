#include "io/output_place.h"

#include "base/hash.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FAILED_TAG ".failed-run"
#define EMPTY_TAG ".empty-run"
#define UNFINISHED_TAG ".unfinished"
#define RECORDING_ENDING ".data"
#define HOLD_FOLDER (O_PATH | O_DIRECTORY | O_CLOEXEC)

char *new_temporary_name(void)
{
    return format_string(".stackwell-%d-%" PRIx64, getpid(), clock_nanoseconds(CLOCK_MONOTONIC));
}

/* ".html", and both parts of ".pb.gz" or ".trace.json". Empty if the name has none. */
static const char *ending_of(const char *name)
{
    const char *last = strrchr(name, '.');
    if (!last || last == name)
        return strchr(name, '\0');
    bool is_double = strcasecmp(last, ".gz") == 0 || strcasecmp(last, ".json") == 0;
    const char *before = is_double ? memrchr(name + 1, '.', (size_t)(last - name - 1)) : NULL;
    return before ? before : last;
}

/* Shortens the part before `ending`, which is in `name`, if the result would be too long. */
static char *with_tag(const char *name, const char *tag, const char *ending)
{
    size_t room = NAME_MAX - min_u64(NAME_MAX, strlen(tag) + strlen(ending));
    return format_string("%.*s%s%s", (int)min_u64((size_t)(ending - name), room), name, tag,
                         ending);
}

/* Up to its last slash, with that. */
static char *folder_of(const char *path)
{
    return format_string("%.*s", (int)(base_name(path) - path), path);
}

static struct stat status_of(int folder, const char *name)
{
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status : (struct stat){0};
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static bool is_unchanged(const struct stat *before, const struct stat *now)
{
    return before->st_mode && same_file(before, now) && before->st_size == now->st_size &&
           nanoseconds_of(before->st_mtim) == nanoseconds_of(now->st_mtim);
}

static bool open_at(struct output_place *place, const char *path, const char *target,
                    const struct file_owner *owner)
{
    *place = (struct output_place){
        .folder = -1,
        .presence = -1,
        .owner = owner ? *owner : (struct file_owner){(uid_t)-1, (gid_t)-1},
        .path = copy_string(path),
    };
    if (!target)
        return false;
    place->name = copy_string(base_name(target));
    AUTO_FREE char *folder = format_string("%.*s.", (int)(base_name(target) - target), target);
    place->real_folder = realpath(folder, NULL);
    place->folder = open(folder, HOLD_FOLDER);
    struct stat status;
    if (place->folder < 0 || fstat(place->folder, &status) != 0)
        return false;
    place->folder_mode = status.st_mode & 01777;
    errno = ENOENT;
    return *place->name;
}

bool output_place_open_new(struct output_place *place, const char *path,
                           const struct file_owner *owner)
{
    return open_at(place, path, path, owner);
}

/*
 * Each writer of a name holds a shared lock on one byte of its folder, chosen by the name's hash.
 * Such a lock never waits, leaves no file, and ends with its process. It does not reach other
 * hosts, whose writers show only by changing the file.
 */
static void announce_presence(struct output_place *place)
{
    off_t byte = (off_t)(hash_bytes(place->name, strlen(place->name)) & (INT32_MAX >> 1));
    struct flock shared = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1};
    struct flock probe = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    place->presence = openat(place->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    place->has_company =
        place->presence >= 0 && fcntl(place->presence, F_OFD_SETLK, &shared) == 0 &&
        fcntl(place->presence, F_OFD_GETLK, &probe) == 0 && probe.l_type != F_UNLCK;
}

static char *tagged_name(const struct output_place *place, bool is_empty)
{
    return with_tag(place->name, is_empty ? EMPTY_TAG : FAILED_TAG, ending_of(place->name));
}

bool output_place_open(struct output_place *place, const char *path, const struct file_owner *owner)
{
    AUTO_FREE char *trimmed = copy_string(path);
    for (size_t length = strlen(trimmed); length > 1 && trimmed[length - 1] == '/';)
        trimmed[--length] = '\0';
    /* A symbolic link stays, and what it leads to is replaced. */
    const char *last = base_name(trimmed);
    bool leads_on = (S_ISLNK(status_of(AT_FDCWD, trimmed).st_mode) && access(trimmed, F_OK) == 0) ||
                    strcmp(last, ".") == 0 || strcmp(last, "..") == 0;
    AUTO_FREE char *target = leads_on ? realpath(trimmed, NULL) : copy_string(trimmed);
    if (!open_at(place, trimmed, target, owner))
        return false;
    announce_presence(place);
    place->found = status_of(place->folder, place->name);
    for (size_t is_empty = 0; is_empty < COUNT_OF(place->found_tagged); is_empty++) {
        AUTO_FREE char *name = tagged_name(place, is_empty);
        place->found_tagged[is_empty] = status_of(place->folder, name);
    }
    return true;
}

void output_place_close(struct output_place *place)
{
    close_indirect(&place->folder);
    close_indirect(&place->presence);
    free(TAKE(place->name));
    free(TAKE(place->taken));
    free(TAKE(place->location));
    free(TAKE(place->diversion));
    free(TAKE(place->path));
    free(TAKE(place->real_folder));
}

static bool leads_to_folder(const struct output_place *place, const char *path)
{
    struct stat held;
    struct stat status;
    return path && stat(*path ? path : ".", &status) == 0 && fstat(place->folder, &held) == 0 &&
           held.st_nlink && same_file(&status, &held);
}

bool output_place_has_folder(const struct output_place *place)
{
    AUTO_FREE char *given = folder_of(place->path);
    return leads_to_folder(place, given) || leads_to_folder(place, place->real_folder);
}

/* The path had no links. One in it now could be the command's, and we may have more rights. */
bool output_place_restore_folder(struct output_place *place)
{
    if (output_place_has_folder(place))
        return true;
    errno = ENOENT;
    if (!place->real_folder)
        return false;
    AUTO_FREE char *path = copy_string(place->real_folder);
    AUTO_CLOSE int folder = open("/", HOLD_FOLDER);
    char *rest = NULL;
    for (const char *step = strtok_r(path, "/", &rest); step && folder >= 0;
         step = strtok_r(NULL, "/", &rest)) {
        AUTO_CLOSE int above = take_descriptor(&folder);
        bool is_new = mkdirat(above, step, place->folder_mode) == 0;
        folder = openat(above, step, HOLD_FOLDER | O_NOFOLLOW);
        if (is_new && folder >= 0 &&
            fchownat(folder, "", place->owner.uid, place->owner.gid, AT_EMPTY_PATH) != 0 &&
            errno == EDQUOT)
            return false;
    }
    if (folder < 0)
        return false;
    close_indirect(&place->folder);
    place->folder = take_descriptor(&folder);
    return true;
}

bool output_place_is_vacant(const struct output_place *place)
{
    struct stat status = status_of(place->folder, place->name);
    return !status.st_mode || (place->holds_nothing && is_unchanged(&place->found, &status));
}

/* With a slash at its end. */
static char *real_path_of(const struct output_place *place)
{
    const char *folder = place->real_folder && place->real_folder[1] ? place->real_folder : "";
    return format_string("%s/%s/", folder, place->name);
}

bool output_place_covers(const struct output_place *outer, const struct output_place *inner)
{
    AUTO_FREE char *above = real_path_of(outer);
    AUTO_FREE char *below = real_path_of(inner);
    return starts_with(below, above);
}

bool output_place_is_held(const struct output_place *place)
{
    struct stat status = place->taken ? status_of(place->folder, place->taken) : (struct stat){0};
    return status.st_mode && same_file(&status, &place->taken_status);
}

bool rename_if_free(int folder, const char *entry, const char *name)
{
    if (renameat2(folder, entry, folder, name, RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EINVAL && errno != ENOSYS)
        return false;
    /* NFS lacks the flag. There, an empty stand-in claims the name. */
    bool is_folder = S_ISDIR(status_of(folder, entry).st_mode);
    if (is_folder ? mkdirat(folder, name, 0700) : mknodat(folder, name, S_IFREG | 0600, 0))
        return false;
    return renameat(folder, entry, folder, name) == 0;
}

/* Takes `name`, or else the first free one of NAME-2, NAME-3 and so on. NULL on failure. */
static char *take_free_name(const struct output_place *place, const char *entry, const char *name,
                            const char *tag)
{
    for (unsigned number = 1;; number++) {
        AUTO_FREE char *numbered = format_string(number > 1 ? "%s-%u" : "%s", tag, number);
        AUTO_FREE char *candidate = with_tag(name, numbered, ending_of(name));
        if (rename_if_free(place->folder, entry, candidate))
            return TAKE(candidate);
        if (errno != EEXIST)
            return NULL;
    }
}

/* Such runs take turns at one name, so that they do not pile up. */
static char *take_tagged_name(const struct output_place *place, const char *entry, bool is_empty,
                              entry_replacer *replace)
{
    AUTO_FREE char *name = tagged_name(place, is_empty);
    struct stat status = status_of(place->folder, name);
    bool is_from_before = is_unchanged(&place->found_tagged[is_empty], &status);
    if (is_from_before && !place->has_company && replace(place, entry, name, NULL))
        return TAKE(name);
    return take_free_name(place, entry, place->name, is_empty ? EMPTY_TAG : FAILED_TAG);
}

/* Gives the name that it took, or NULL. `reason` says why that is not the one asked for. */
static char *take_name(const struct output_place *place, const char *entry,
                       enum run_outcome outcome, entry_replacer *replace, const char **reason)
{
    struct stat status = status_of(place->folder, place->name);
    bool is_as_found = is_unchanged(&place->found, &status);
    *reason = place->has_company ? "another Stackwell is writing it too"
                                 : "it has changed since this run began";
    if (status.st_mode && !output_place_is_vacant(place) && outcome >= RUN_FAILED) {
        *reason = outcome == RUN_EMPTY ? "this run has next to no samples" : "this run failed";
        return take_tagged_name(place, entry, outcome == RUN_EMPTY, replace);
    }
    if (is_as_found && (place->holds_nothing || !place->has_company)) {
        bool keeps_old = !place->holds_nothing && (place->keeps_old || outcome == RUN_ENDED_BADLY);
        AUTO_FREE char *old_name = keeps_old ? format_string("%s.old", place->name) : NULL;
        if (replace(place, entry, place->name, old_name))
            return copy_string(place->name);
        *reason = keeps_old ? "it cannot be moved to NAME.old" : "it cannot be replaced";
    }
    return take_free_name(place, entry, place->name, "");
}

/* With the folder as the user has spelled it, if that still leads there. */
static char *path_in_folder(const struct output_place *place, const char *name)
{
    AUTO_FREE char *given = folder_of(place->path);
    if (!place->real_folder || leads_to_folder(place, given))
        return format_string("%s%s", given, name);
    return format_string("%s/%s", place->real_folder[1] ? place->real_folder : "", name);
}

void output_place_locate(struct output_place *place)
{
    struct stat status;
    bool is_as_asked = stat(place->path, &status) == 0 && same_file(&status, &place->taken_status);
    free(place->location);
    place->location = is_as_asked ? copy_string(place->path) : path_in_folder(place, place->taken);
}

bool output_place_take(struct output_place *place, const char *entry, enum run_outcome outcome,
                       entry_replacer *replace)
{
    struct stat status = status_of(place->folder, entry);
    if (output_place_is_held(place)) {
        if (!replace(place, entry, place->taken, NULL))
            return false;
        place->taken_status = status;
        output_place_locate(place);
        return true;
    }
    const char *reason = NULL;
    char *name = take_name(place, entry, outcome, replace, &reason);
    if (!name)
        return false;
    free(place->taken);
    place->taken = name;
    place->taken_status = status;
    output_place_locate(place);
    free(TAKE(place->diversion));
    if (strcmp(name, place->name) != 0)
        place->diversion = format_string("%s stays as it is, since %s; wrote %s instead",
                                         place->path, reason, place->location);
    return true;
}

char *output_place_unfinished_path(const struct output_place *place)
{
    const char *ending = ending_of(place->name);
    AUTO_FREE char *name =
        strcmp(ending, RECORDING_ENDING) == 0
            ? with_tag(place->name, UNFINISHED_TAG, ending)
            : with_tag(place->name, UNFINISHED_TAG RECORDING_ENDING, strchr(ending, '\0'));
    return path_in_folder(place, name);
}

static char *numbered_name(const struct output_place *place, unsigned number)
{
    AUTO_FREE char *tag = format_string(".%u", number);
    return with_tag(place->name, tag, ending_of(place->name));
}

bool output_place_has_number(const struct output_place *place, unsigned number)
{
    AUTO_FREE char *name = numbered_name(place, number);
    return status_of(place->folder, name).st_mode;
}

char *output_place_numbered_path(const struct output_place *place, unsigned number)
{
    AUTO_FREE char *name = numbered_name(place, number);
    return path_in_folder(place, name);
}

bool output_place_is_new_beside(const struct output_place *place, const struct output_place *other)
{
    struct stat first;
    struct stat second;
    return !place->found.st_mode && fstat(place->folder, &first) == 0 &&
           fstat(other->folder, &second) == 0 && same_file(&first, &second);
}

char *path_of_later_run(const char *path)
{
    static const char *const tags[] = {FAILED_TAG, EMPTY_TAG, UNFINISHED_TAG};
    struct stat latest = status_of(AT_FDCWD, path);
    AUTO_FREE char *folder = folder_of(path);
    char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(tags) && S_ISREG(latest.st_mode); i++) {
        AUTO_FREE char *name = with_tag(base_name(path), tags[i], ending_of(base_name(path)));
        AUTO_FREE char *other = format_string("%s%s", folder, name);
        struct stat status = status_of(AT_FDCWD, other);
        if (!S_ISREG(status.st_mode) || !is_later(status.st_mtim, latest.st_mtim))
            continue;
        latest = status;
        free(found);
        found = TAKE(other);
    }
    return found;
}
