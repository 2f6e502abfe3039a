#include "convert/output_file.h"

#include "base/system.h"
#include "formats/perf_data/perf_data.h"
#include "formats/recording/recording.h"
#include "io/stream.h"
#include "process/source/access.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum {
    HEAD_SIZE = 64,
    COPY_STEP = 1 << 30,
};

enum contents {
    CONTENTS_OTHER,
    CONTENTS_RECORDING,
    CONTENTS_PROGRAM,
};

static bool names_a_descriptor(const char *path)
{
    return strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0 ||
           starts_with(path, "/dev/fd/") || starts_with(path, "/proc/self/fd/");
}

/* The mode says little: on FAT, and in folders shared with Windows, every file is executable. */
static enum contents contents_of(int folder, const char *name)
{
    /* ELF, scripts, .NET assemblies, static libraries, and archives such as a .jar */
    static const char *const programs[] = {"\177ELF", "#!", "MZ\x90", "!<arch>", "PK\3\4"};
    AUTO_CLOSE int descriptor =
        openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0)
        return errno == EACCES && faccessat(folder, name, X_OK, AT_EACCESS) == 0 ? CONTENTS_PROGRAM
                                                                                 : CONTENTS_OTHER;
    char head[HEAD_SIZE + 1] = "";
    ssize_t size = read(descriptor, head, HEAD_SIZE);
    if (size <= 0)
        return CONTENTS_OTHER;
    struct cursor bytes = cursor_over(head, (size_t)size);
    if (recording_recognize(bytes) || perf_data_recognize(bytes))
        return CONTENTS_RECORDING;
    bool is_source = strlen(head) == (size_t)size && has_source_ending(name);
    return is_source || starts_with_any(head, programs, COUNT_OF(programs)) ? CONTENTS_PROGRAM
                                                                            : CONTENTS_OTHER;
}

static void drop_temporary_name(struct output_file *file)
{
    int saved = errno;
    if (file->temporary_name)
        unlinkat(file->place.folder, file->temporary_name, 0);
    free(TAKE(file->temporary_name));
    errno = saved;
}

/* A file without a name leaves nothing behind when we are killed, but not every disk has them. */
static int create_in_folder(struct output_file *file)
{
    mode_t mode = file->is_recording ? 0600 : 0666;
    int descriptor = access("/proc/self/fd", X_OK) == 0
                         ? openat(file->place.folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode)
                         : -1;
    if (descriptor >= 0)
        return descriptor;
    AUTO_FREE char *name = new_temporary_name();
    descriptor = openat(file->place.folder, name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    if (descriptor >= 0)
        file->temporary_name = TAKE(name);
    return descriptor;
}

/* Some disks have neither modes nor owners. The profile matters more than they do. */
static int create_unpublished(struct output_file *file)
{
    const struct output_place *place = &file->place;
    drop_temporary_name(file);
    AUTO_CLOSE int descriptor = create_in_folder(file);
    if (descriptor < 0)
        return -1;
    if (S_ISREG(place->found.st_mode) && !file->is_recording)
        fchmod(descriptor, place->found.st_mode & 0777);
    if (fchown(descriptor, place->owner.uid, place->owner.gid) != 0 && errno == EDQUOT)
        return -1;
    return take_descriptor(&descriptor);
}

/* A disk that is full already. Passing the limit on size would raise a signal, so that goes first.
 */
static bool has_room(int descriptor)
{
    struct rlimit limit;
    errno = EFBIG;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < HEAD_SIZE)
        return false;
    return fallocate(descriptor, FALLOC_FL_KEEP_SIZE, 0, 1) == 0 ||
           (errno != ENOSPC && errno != EDQUOT);
}

static bool open_replacement(struct output_file *file, const struct output_file_options *options,
                             struct error *error)
{
    struct output_place *place = &file->place;
    if (!(options->is_new ? output_place_open_new : output_place_open)(place, file->path,
                                                                       options->owner))
        return fail_to_write(error, file->name);
    bool exists = S_ISREG(place->found.st_mode);
    enum contents contents = exists ? contents_of(place->folder, place->name) : CONTENTS_OTHER;
    if (contents == CONTENTS_PROGRAM)
        return fail(error, "Choose another name for the output.",
                    "writing %s would overwrite a program", file->name);
    if (exists && faccessat(place->folder, place->name, W_OK, AT_EACCESS) != 0)
        return fail_to_write(error, file->name);
    place->holds_nothing = !exists || !place->found.st_size;
    place->keeps_old = options->is_recording || contents == CONTENTS_RECORDING;
    file->descriptor = create_unpublished(file);
    return (file->descriptor >= 0 && has_room(file->descriptor)) ||
           fail_to_write(error, file->name);
}

static bool open_destination(struct output_file *file, const struct output_file_options *options,
                             struct error *error)
{
    struct stat status;
    if (options->is_new)
        return open_replacement(file, options, error);
    if (strcmp(file->path, "-") == 0) {
        file->name = "standard output";
        file->descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (stat(file->path, &status) != 0) {
        return errno == ENOENT && *base_name(file->path) ? open_replacement(file, options, error)
                                                         : fail_to_write(error, file->name);
    } else if (S_ISREG(status.st_mode) && !names_a_descriptor(file->path)) {
        return open_replacement(file, options, error);
    } else if (S_ISBLK(status.st_mode)) {
        return fail(error, "Name a file with -o.", "writing %s would overwrite a disk", file->name);
    } else {
        file->descriptor = open(file->path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    }
    file->in_place = true;
    return file->descriptor >= 0 || fail_to_write(error, file->name);
}

struct output_file *output_file_open(const char *path, const struct output_file_options *options,
                                     struct error *error)
{
    struct output_file *file = allocate(1, sizeof *file);
    file->name = file->path = copy_string(path);
    file->descriptor = file->place.folder = file->place.presence = -1;
    file->is_recording = options->is_recording;
    if (open_destination(file, options, error))
        return file;
    output_file_free(file);
    return NULL;
}

void output_file_free(struct output_file *file)
{
    if (!file)
        return;
    drop_temporary_name(file);
    close_indirect(&file->descriptor);
    output_place_close(&file->place);
    free(file->path);
    free(file);
}

/* The descriptor keeps its number, since a stream may have borrowed it. */
static bool switch_to(struct output_file *file, int descriptor)
{
    return descriptor >= 0 && dup3(descriptor, file->descriptor, O_CLOEXEC) >= 0;
}

static bool restore_folder(struct output_file *file)
{
    if (!output_place_has_folder(&file->place))
        drop_temporary_name(file);
    return output_place_restore_folder(&file->place);
}

bool output_file_restart(struct output_file *file, struct error *error)
{
    AUTO_CLOSE int fresh = restore_folder(file) ? create_unpublished(file) : -1;
    return switch_to(file, fresh) || fail_to_write(error, file->name);
}

bool output_file_adopt(struct output_file *file, const struct output_file *source,
                       struct error *error)
{
    drop_temporary_name(file);
    return switch_to(file, source->descriptor) || fail_to_write(error, file->name);
}

static bool is_entry(const struct output_file *file, const char *name)
{
    struct stat own;
    struct stat status;
    return name && fstatat(file->place.folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           fstat(file->descriptor, &own) == 0 && same_file(&status, &own);
}

static bool link_under_temporary_name(struct output_file *file)
{
    if (is_entry(file, file->temporary_name))
        return true;
    free(TAKE(file->temporary_name));
    struct descriptor_link source = descriptor_link(file->descriptor);
    AUTO_FREE char *name = new_temporary_name();
    if (linkat(AT_FDCWD, source.path, file->place.folder, name, AT_SYMLINK_FOLLOW) != 0)
        return false;
    file->temporary_name = TAKE(name);
    return true;
}

/* A file cannot be linked once its last name has been removed, nor on another disk. */
static bool switch_to_copy(struct output_file *file)
{
    AUTO_CLOSE int copy = create_unpublished(file);
    ssize_t copied = copy < 0 ? -1 : 1;
    for (off_t offset = 0; copied > 0;)
        copied = TEMP_FAILURE_RETRY(sendfile(copy, file->descriptor, &offset, COPY_STEP));
    return copied == 0 && switch_to(file, copy);
}

/* A network disk reports a failed write only when a descriptor is closed. */
static bool writes_succeeded(const struct output_file *file)
{
    int duplicate = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
    return duplicate < 0 || close(duplicate) == 0;
}

static bool replace_file(const struct output_place *place, const char *entry, const char *name,
                         const char *old_name)
{
    int folder = place->folder;
    if (contents_of(folder, old_name ? old_name : name) == CONTENTS_PROGRAM)
        return false;
    if (!old_name)
        return renameat(folder, entry, folder, name) == 0;
    return renameat(folder, name, folder, old_name) == 0 && rename_if_free(folder, entry, name);
}

bool output_file_publish(struct output_file *file, enum run_outcome outcome, struct error *error)
{
    if (file->in_place)
        return true;
    if (!writes_succeeded(file) || !restore_folder(file))
        return fail_to_write(error, file->name);
    if (is_entry(file, file->place.taken)) {
        output_place_locate(&file->place);
        return true;
    }
    bool is_linked =
        link_under_temporary_name(file) ||
        (switch_to_copy(file) && writes_succeeded(file) && link_under_temporary_name(file));
    if (!is_linked || !output_place_take(&file->place, file->temporary_name, outcome, replace_file))
        return fail_to_write(error, file->name);
    free(TAKE(file->temporary_name));
    return true;
}

const char *output_file_location(const struct output_file *file)
{
    return file->place.location ? file->place.location : file->name;
}

void output_file_withdraw(struct output_file *file)
{
    if (!file->in_place && output_place_is_held(&file->place))
        unlinkat(file->place.folder, file->place.taken, 0);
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
    const struct output_place *place = &file->place;
    if (place->holds_nothing)
        return false;
    AUTO_FREE char *old_name = format_string("%s.old", place->name);
    return same_file(&place->found, &precious) ||
           (place->keeps_old &&
            fstatat(place->folder, old_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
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
    return strcmp(a->place.name, b->place.name) == 0 && fstat(a->place.folder, &first) == 0 &&
           fstat(b->place.folder, &second) == 0 && same_file(&first, &second);
}
