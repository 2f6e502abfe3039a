/*
 * The first files are written without a name, so that nothing is left when we are killed. They get
 * their names in a hidden folder just before that is renamed. Any more files, and all on a disk
 * that cannot do this, go to the hidden folder at once and are opened for each write.
 */
#include "io/output_folder.h"

#include "base/system.h"
#include "base/vector.h"
#include "io/stream.h"
#include "io/write_behind.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

struct part {
    char *path;
    int unnamed; /* a descriptor, or -1 if the file is in the hidden folder */
};

struct output_folder {
    char *name; /* for messages */
    struct output_place place;
    part_recognizer *recognize;
    int hidden;
    char *hidden_name;
    VECTOR(struct part) parts;
    size_t unnamed_limit;
    struct write_behind writer;
    int failure; /* an errno */
};

/* A walk over what a folder holds. */
struct sweep {
    part_recognizer *recognize; /* NULL takes every file for a part */
    bool removes;
    bool met_entry;
    char stranger[NAME_MAX + 1]; /* the first entry that is not a part */
};

static bool is_part(const struct sweep *sweep, int folder, const char *name, const char *path)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
        return false;
    if (!sweep->recognize)
        return true;
    AUTO_CLOSE int file = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    char head[4096];
    ssize_t size = file < 0 ? -1 : read(file, head, sizeof head);
    return size >= 0 && sweep->recognize(path, cursor_over(head, (size_t)size));
}

/* True if the folder holds nothing but parts. `prefix` is "" at the top. */
static bool sweep_folder(struct sweep *sweep, int parent, const char *name, const char *prefix)
{
    AUTO_CLOSE int descriptor = openat(parent, name, OPEN_FOLDER);
    DIR *listing = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!listing)
        return false;
    int folder = take_descriptor(&descriptor);
    bool only_parts = true;
    bool is_empty = true;
    for (const struct dirent *entry; only_parts && (entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        is_empty = false;
        sweep->met_entry = true;
        AUTO_FREE char *path = format_string("%s%s", prefix, entry->d_name);
        AUTO_FREE char *inner = format_string("%s/", path);
        if (is_part(sweep, folder, entry->d_name, path))
            only_parts = !sweep->removes || unlinkat(folder, entry->d_name, 0) == 0;
        else
            only_parts = !*prefix && sweep_folder(sweep, folder, entry->d_name, inner);
        if (!only_parts && !*sweep->stranger)
            snprintf(sweep->stranger, sizeof sweep->stranger, "%s", path);
    }
    closedir(listing);
    if (sweep->removes)
        return only_parts && unlinkat(parent, name, AT_REMOVEDIR) == 0;
    return only_parts && !(is_empty && *prefix);
}

static bool remove_folder(int parent, const char *name, part_recognizer *recognize)
{
    return sweep_folder(&(struct sweep){.recognize = recognize, .removes = true}, parent, name, "");
}

static bool check_replaceable(struct output_folder *folder, struct error *error)
{
    struct stat status;
    if (fstatat(folder->place.folder, folder->place.name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || fail_to_write(error, folder->name);
    if (!S_ISDIR(status.st_mode))
        return fail(error, "Move it away, or choose another name.",
                    "cannot write the folder %s: a file has that name", folder->name);
    if (faccessat(folder->place.folder, folder->place.name, R_OK | W_OK | X_OK, AT_EACCESS) != 0)
        return fail_to_write(error, folder->name);
    struct sweep sweep = {.recognize = folder->recognize};
    bool only_parts = sweep_folder(&sweep, folder->place.folder, folder->place.name, "");
    folder->place.holds_nothing = !sweep.met_entry;
    return only_parts ||
           fail(error, "Name a new folder, or an empty one.",
                "will not replace the folder %s: it holds %s, which is not from an earlier output",
                folder->name, sweep.stranger);
}

static size_t spare_descriptors(void)
{
    struct rlimit limit;
    if (access("/proc/self/fd", X_OK) != 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return 0;
    return min_u64(limit.rlim_cur / 4, 1024);
}

struct output_folder *output_folder_open(const char *path, part_recognizer *recognize,
                                         const struct file_owner *owner, struct error *error)
{
    struct output_folder *folder = allocate(1, sizeof *folder);
    folder->name = copy_string(path);
    folder->recognize = recognize;
    folder->hidden = -1;
    folder->unnamed_limit = spare_descriptors();
    bool is_open = output_place_open(&folder->place, path, owner) && folder->place.real_folder &&
                   faccessat(folder->place.folder, ".", W_OK | X_OK, AT_EACCESS) == 0;
    if (is_open ? check_replaceable(folder, error) : fail_to_write(error, path))
        return folder;
    output_folder_free(folder);
    return NULL;
}

void output_folder_free(struct output_folder *folder)
{
    if (!folder)
        return;
    write_behind_free(&folder->writer);
    vector_for_each (part, &folder->parts) {
        close_indirect(&part->unnamed);
        free(part->path);
    }
    vector_free(&folder->parts);
    if (folder->hidden_name)
        remove_folder(folder->place.folder, folder->hidden_name, NULL);
    close_indirect(&folder->hidden);
    output_place_close(&folder->place);
    free(folder->hidden_name);
    free(folder->name);
    free(folder);
}

static bool make_hidden_folder(struct output_folder *folder)
{
    if (folder->hidden_name)
        return folder->hidden >= 0;
    AUTO_FREE char *name = new_temporary_name();
    if (mkdirat(folder->place.folder, name, 0777) != 0)
        return false;
    folder->hidden_name = TAKE(name);
    folder->hidden = openat(folder->place.folder, folder->hidden_name, OPEN_FOLDER);
    return folder->hidden >= 0;
}

/* Some disks have no owners. The output matters more than they do. */
static bool give_away(const struct output_folder *folder, int descriptor, const char *path)
{
    return fchownat(descriptor, path, folder->place.owner.uid, folder->place.owner.gid,
                    AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) == 0 ||
           errno != EDQUOT;
}

/* Makes the hidden folder, and the one inside it that `path` is in. */
static bool make_room_for(struct output_folder *folder, const char *path)
{
    AUTO_FREE char *inner = format_string("%.*s", (int)(base_name(path) - path), path);
    return make_hidden_folder(folder) &&
           (!*inner || mkdirat(folder->hidden, inner, 0777) == 0 || errno == EEXIST);
}

static void note_outcome(struct output_folder *folder, bool succeeded)
{
    if (!succeeded && !folder->failure)
        folder->failure = errno;
}

size_t output_folder_add(struct output_folder *folder, const char *path)
{
    struct part part = {copy_string(path), -1};
    if (!folder->parts.count)
        note_outcome(folder, output_place_restore_folder(&folder->place));
    if (folder->parts.count < folder->unnamed_limit)
        part.unnamed = openat(folder->place.folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (part.unnamed < 0)
        note_outcome(folder, make_room_for(folder, path));
    vector_push(&folder->parts, part);
    output_folder_append(folder, folder->parts.count - 1, &(struct buffer){0});
    return folder->parts.count - 1;
}

static int open_part(const struct output_folder *folder, const struct part *part)
{
    return part->unnamed >= 0
               ? fcntl(part->unnamed, F_DUPFD_CLOEXEC, 0)
               : openat(folder->hidden, part->path,
                        O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
}

void output_folder_append(struct output_folder *folder, size_t file, struct buffer *bytes)
{
    int descriptor = folder->failure ? -1 : open_part(folder, &folder->parts.items[file]);
    note_outcome(folder, descriptor >= 0 && write_behind_start(&folder->writer, descriptor, bytes));
    bytes->size = 0;
}

bool output_folder_check(const struct output_folder *folder, struct error *error)
{
    if (!folder->failure)
        return true;
    errno = folder->failure;
    return fail_to_write(error, folder->name);
}

static bool settle_part(struct output_folder *folder, const struct part *part)
{
    struct descriptor_link source = descriptor_link(part->unnamed);
    return make_room_for(folder, part->path) &&
           (part->unnamed < 0 ||
            linkat(AT_FDCWD, source.path, folder->hidden, part->path, AT_SYMLINK_FOLLOW) == 0) &&
           give_away(folder, folder->hidden, part->path);
}

/* Files come before their folders, so that the new owner cannot swap one while we work. */
static bool fill_hidden_folder(struct output_folder *folder)
{
    vector_for_each (part, &folder->parts)
        if (!settle_part(folder, part))
            return false;
    vector_for_each (part, &folder->parts) {
        AUTO_FREE char *first = format_string("%.*s", (int)strcspn(part->path, "/"), part->path);
        if (strchr(part->path, '/') && !give_away(folder, folder->hidden, first))
            return false;
    }
    return make_hidden_folder(folder) && give_away(folder, folder->hidden, "");
}

static bool replace_folder(const struct output_place *place, const char *entry, const char *name,
                           const char *old_name)
{
    part_recognizer *recognize = CONTAINER_OF(place, struct output_folder, place)->recognize;
    int parent = place->folder;
    if (!sweep_folder(&(struct sweep){.recognize = recognize}, parent, name, ""))
        return false;
    if (old_name) {
        if (sweep_folder(&(struct sweep){.recognize = recognize}, parent, old_name, ""))
            remove_folder(parent, old_name, recognize);
        return rename_if_free(parent, name, old_name) && rename_if_free(parent, entry, name);
    }
    if (renameat2(parent, entry, parent, name, RENAME_EXCHANGE) == 0) {
        remove_folder(parent, entry, recognize);
        return true;
    }
    /* The disk cannot exchange two. */
    return errno == EINVAL && remove_folder(parent, name, recognize) &&
           rename_if_free(parent, entry, name);
}

bool output_folder_publish(struct output_folder *folder, enum run_outcome outcome,
                           struct error *error)
{
    note_outcome(folder, write_behind_finish(&folder->writer));
    if (!output_folder_check(folder, error))
        return false;
    if (!(folder->hidden_name || output_place_restore_folder(&folder->place)) ||
        !fill_hidden_folder(folder) ||
        !output_place_take(&folder->place, folder->hidden_name, outcome, replace_folder))
        return fail_to_write(error, folder->name);
    free(TAKE(folder->hidden_name));
    return true;
}

const struct output_place *output_folder_place(const struct output_folder *folder)
{
    return &folder->place;
}
