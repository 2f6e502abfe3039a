#include "formats/output_file.h"

#include "base/system.h"
#include "formats/recording/recording.h"
#include "formats/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool names_a_descriptor(const char *path)
{
    return strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0 ||
           starts_with(path, "/dev/fd/") || starts_with(path, "/proc/self/fd/");
}

char *new_temporary_name(void)
{
    return format_string(".stackwell-%d-%" PRIx64, getpid(), clock_nanoseconds(CLOCK_MONOTONIC));
}

static bool open_folder(struct output_file *file, bool exists)
{
    /* A symbolic link stays, and the file that it leads to is replaced. */
    AUTO_FREE char *path = exists ? realpath(file->path, NULL) : copy_string(file->path);
    if (!path)
        return false;
    file->final_name = copy_string(base_name(path));
    path[strlen(path) - strlen(file->final_name)] = '\0';
    file->folder = open(*path ? path : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return file->folder >= 0;
}

/* A file without a name leaves nothing behind when we are killed, but not every disk has them. */
static bool create_unpublished(struct output_file *file, mode_t mode)
{
    if (access("/proc/self/fd", X_OK) == 0)
        file->descriptor = openat(file->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (file->descriptor >= 0)
        return true;
    AUTO_FREE char *name = new_temporary_name();
    file->descriptor = openat(file->folder, name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    if (file->descriptor >= 0)
        file->temporary_name = TAKE(name);
    return file->descriptor >= 0;
}

static bool holds_recording(const struct output_file *file)
{
    AUTO_CLOSE int descriptor =
        openat(file->folder, file->final_name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    char head[16];
    ssize_t size = descriptor < 0 ? 0 : read(descriptor, head, sizeof head);
    return size > 0 && recording_recognize(cursor_over(head, (size_t)size));
}

/* `existing` is NULL if there is no such file yet. */
static bool open_replacement(struct output_file *file, const struct stat *existing,
                             const struct output_file_options *options)
{
    if (existing && faccessat(AT_FDCWD, file->path, W_OK, AT_EACCESS) != 0)
        return false;
    if (!open_folder(file, existing) ||
        !create_unpublished(file, options->is_recording ? 0600 : 0666))
        return false;
    file->keeps_old = options->is_recording || holds_recording(file);
    /* Some disks have neither modes nor owners. The profile matters more than they do. */
    if (existing && !options->is_recording)
        fchmod(file->descriptor, existing->st_mode & 0777);
    if (options->owner && fchown(file->descriptor, options->owner->uid, options->owner->gid) != 0)
        return errno != EDQUOT;
    return true;
}

/* Leaves the cause of a failure in errno. */
static bool open_destination(struct output_file *file, const struct output_file_options *options)
{
    struct stat status;
    if (strcmp(file->path, "-") == 0) {
        file->name = "standard output";
        file->descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (stat(file->path, &status) != 0) {
        return errno == ENOENT && *base_name(file->path) && open_replacement(file, NULL, options);
    } else if (S_ISREG(status.st_mode) && !names_a_descriptor(file->path)) {
        return open_replacement(file, &status, options);
    } else {
        file->descriptor = open(file->path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    }
    file->in_place = true;
    return file->descriptor >= 0;
}

struct output_file *output_file_open(const char *path, const struct output_file_options *options,
                                     struct error *error)
{
    struct output_file *file = allocate(1, sizeof *file);
    file->name = file->path = copy_string(path);
    file->descriptor = file->folder = -1;
    if (open_destination(file, options))
        return file;
    fail_to_write(error, file->name);
    output_file_free(file);
    return NULL;
}

void output_file_free(struct output_file *file)
{
    if (!file)
        return;
    if (file->temporary_name && !file->published)
        unlinkat(file->folder, file->temporary_name, 0);
    close_indirect(&file->descriptor);
    close_indirect(&file->folder);
    free(file->path);
    free(file->final_name);
    free(file->temporary_name);
    free(file);
}

static bool link_under_temporary_name(struct output_file *file)
{
    struct descriptor_link source = descriptor_link(file->descriptor);
    AUTO_FREE char *name = new_temporary_name();
    if (linkat(AT_FDCWD, source.path, file->folder, name, AT_SYMLINK_FOLLOW) != 0)
        return false;
    file->temporary_name = TAKE(name);
    return true;
}

static char *old_name_of(const struct output_file *file)
{
    return format_string("%s.old", file->final_name);
}

bool output_file_publish(struct output_file *file, struct error *error)
{
    if (file->in_place || file->published)
        return true;
    /* A network disk reports a failed write only when a descriptor is closed. */
    int duplicate = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
    if ((duplicate >= 0 && close(duplicate) != 0) ||
        (!file->temporary_name && !link_under_temporary_name(file)))
        return fail_to_write(error, file->name);
    AUTO_FREE char *old_name = old_name_of(file);
    if (file->keeps_old && renameat(file->folder, file->final_name, file->folder, old_name) != 0 &&
        errno != ENOENT)
        return fail_errno(error, "Move it away, or choose another output with -o.",
                          "cannot keep the existing %s as %s", file->name, old_name);
    if (renameat(file->folder, file->temporary_name, file->folder, file->final_name) != 0)
        return fail_to_write(error, file->name);
    file->published = true;
    return true;
}

static bool destroys(const struct output_file *file, const char *input)
{
    struct stat precious;
    struct stat status;
    int failed = strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &precious) : stat(input, &precious);
    if (failed || !S_ISREG(precious.st_mode))
        return false;
    if (file->in_place)
        return fstat(file->descriptor, &status) == 0 && same_file(&status, &precious);
    if (fstatat(file->folder, file->final_name, &status, 0) != 0)
        return false;
    AUTO_FREE char *old_name = old_name_of(file);
    return same_file(&status, &precious) ||
           (file->keeps_old && fstatat(file->folder, old_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            same_file(&status, &precious));
}

bool output_file_check_spares(const struct output_file *file, const char *input,
                              struct error *error)
{
    return !destroys(file, input) ||
           fail(error, "Choose another name for the output.",
                "writing %s would overwrite the input %s", file->name, input);
}

bool output_files_collide(const struct output_file *a, const struct output_file *b)
{
    if (a->in_place || b->in_place)
        return strcmp(a->path, b->path) == 0;
    struct stat first;
    struct stat second;
    return strcmp(a->final_name, b->final_name) == 0 && fstat(a->folder, &first) == 0 &&
           fstat(b->folder, &second) == 0 && same_file(&first, &second);
}
