#include "push/continuous/spool.h"

#include "base/cursor.h"
#include "base/system.h"
#include "push/http/privileges.h"
#include "ui/messages.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zlib.h>

/*
 * An entry is named FROM-UNTIL-KEY-UNIQUE.part. It holds a CRC-32, the series, a NUL and the body.
 */
#define DEFAULT_SIZE_MAX (64 << 20)
#define ENDING ".part"
#define UNFINISHED ".new"
#define REMEDY "Give a folder that you can write to with --spool."

enum {
    BLOCK_SIZE = 4096,
    ENTRY_SIZE_MAX = 64 << 20,
};

typedef VECTOR(struct spool_entry) listing;

static void make_folders(const char *path)
{
    AUTO_FREE char *copy = format_string("%s/", path);
    for (char *slash = copy; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(copy, 0700);
        *slash = '/';
    }
}

/* Root without CAP_DAC_OVERRIDE may not write there, though the folder's owner will. */
static bool is_writable(int folder)
{
    struct statvfs system;
    bool is_read_only = fstatvfs(folder, &system) == 0 && system.f_flag & ST_RDONLY;
    errno = EROFS;
    return !is_read_only;
}

/* The parent may be /tmp, where another user could have put something in its place. */
static bool open_folder(struct spool *spool, const char *parent, struct error *error)
{
    uid_t user = unprivileged_user();
    free(spool->path);
    close_indirect(&spool->folder);
    spool->path = format_string("%s/stackwell-%u", parent, user);
    make_folders(spool->path);
    spool->folder = open(spool->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (spool->folder < 0 || fstat(spool->folder, &status) != 0)
        return fail_errno(error, REMEDY, "cannot make the spool %s", spool->path);
    if ((status.st_uid != user && status.st_uid != geteuid()) || status.st_mode & 077)
        return fail(error, REMEDY, "the spool %s is open to other users", spool->path);
    return ((status.st_uid == user || fchown(spool->folder, user, (gid_t)-1) == 0) &&
            is_writable(spool->folder)) ||
           fail_errno(error, REMEDY, "cannot use the spool %s", spool->path);
}

/* The caller frees it. */
static char *usual_parent(void)
{
    const char *state = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    if (geteuid() == 0)
        return copy_string("/var/lib/stackwell");
    if (state && *state == '/')
        return format_string("%s/stackwell", state);
    return home ? format_string("%s/.local/state/stackwell", home)
                : copy_string(temporary_folder());
}

bool spool_open(struct spool *spool, const struct push_options *options, uint64_t key,
                struct error *error)
{
    *spool = (struct spool){
        .folder = -1, .size_max = options->spool_size ?: DEFAULT_SIZE_MAX, .key = key};
    if (options->spool_folder)
        return open_folder(spool, options->spool_folder, error);
    AUTO_FREE char *parent = usual_parent();
    if (open_folder(spool, parent, error))
        return true;
    print_warning("%s; using %s instead", error->cause, temporary_folder());
    return open_folder(spool, temporary_folder(), error);
}

static void listing_free(listing *list)
{
    vector_for_each (file, list)
        free(file->name);
    vector_free(list);
}

static void add_if_entry(listing *list, const char *name, uint64_t our_key)
{
    uint64_t numbers[3];
    char *next = (char *)name;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        numbers[i] = strtoull(next, &next, 16);
        if (*next++ != '-')
            return;
    }
    bool is_ours = numbers[2] == our_key && ends_with(name, ENDING);
    vector_push(list,
                (struct spool_entry){-1, copy_string(name), {numbers[0], numbers[1]}, is_ours});
}

/* Oldest first. It includes the unfinished files that a crash has left, which take room too. */
static listing list_entries(const struct spool *spool)
{
    listing list = {0};
    struct dirent **files = NULL;
    int count = scandirat(spool->folder, ".", &files, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        add_if_entry(&list, files[i]->d_name, spool->key);
        free(files[i]);
    }
    free(files);
    return list;
}

static bool hold(const struct spool *spool, const struct spool_entry *file,
                 struct spool_entry *entry)
{
    AUTO_CLOSE int descriptor =
        openat(spool->folder, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    /* Without a link, it was sent and removed between our opening and our locking it. */
    if (descriptor < 0 || (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_nlink)
        return false;
    *entry = (struct spool_entry){take_descriptor(&descriptor), copy_string(file->name),
                                  .time = file->time};
    return true;
}

static uint64_t room_for(uint64_t size)
{
    return (size / BLOCK_SIZE + 1) * BLOCK_SIZE;
}

bool spool_make_room(struct spool *spool, const struct part *part, struct time_span *removed)
{
    CLEANUP(listing_free) listing list = list_entries(spool);
    uint64_t needed = room_for(sizeof(uint32_t) + strlen(part->series) + 1 + part->body.size);
    struct stat status;
    vector_for_each (file, &list)
        if (fstatat(spool->folder, file->name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            needed += room_for((uint64_t)status.st_size);
    if (needed <= spool->size_max)
        return false;
    vector_for_each (file, &list) {
        CLEANUP(spool_entry_free) struct spool_entry entry = NO_SPOOL_ENTRY;
        *removed = file->time;
        if (hold(spool, file, &entry) && unlinkat(spool->folder, file->name, 0) == 0)
            return true;
    }
    return false;
}

static uint32_t checksum_of(const void *bytes, size_t size)
{
    return (uint32_t)crc32_z(0, bytes, size);
}

void spool_sync(const struct spool *spool, int file)
{
    fdatasync(file);
    fsync(spool->folder);
}

bool spool_add(struct spool *spool, const struct part *part, bool will_wait, struct error *error)
{
    CLEANUP(buffer_free) struct buffer contents = {0};
    buffer_add(&contents, part->series, strlen(part->series) + 1);
    buffer_add(&contents, part->body.bytes, part->body.size);
    uint32_t checksum = checksum_of(contents.bytes, contents.size);
    AUTO_FREE char *name =
        format_string("%016" PRIx64 "-%016" PRIx64 "-%016" PRIx64 "-%d.%08x" ENDING,
                      part->time.from, part->time.until, spool->key, getpid(), spool->added++);
    AUTO_FREE char *unfinished = format_string("%s" UNFINISHED, name);
    AUTO_CLOSE int file =
        openat(spool->folder, unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file >= 0 && write_all(file, &checksum, sizeof checksum) &&
        write_all(file, contents.bytes, contents.size) &&
        renameat(spool->folder, unfinished, spool->folder, name) == 0) {
        if (will_wait)
            spool_sync(spool, file);
        return true;
    }
    fail_errno(error, "Free some space, or give another folder with --spool.",
               "cannot write to the spool %s", spool->path);
    unlinkat(spool->folder, unfinished, 0);
    return false;
}

size_t spool_count(const struct spool *spool)
{
    CLEANUP(listing_free) listing list = list_entries(spool);
    size_t count = 0;
    vector_for_each (file, &list)
        count += file->is_ours;
    return count;
}

bool spool_take(const struct spool *spool, struct spool_entry *entry)
{
    CLEANUP(listing_free) listing list = list_entries(spool);
    vector_for_each (file, &list)
        if (file->is_ours && hold(spool, file, entry))
            return true;
    return false;
}

bool spool_read(const struct spool_entry *entry, struct part *part)
{
    CLEANUP(buffer_free) struct buffer contents = {0};
    *part = (struct part){.time = entry->time};
    if (!read_all(entry->descriptor, ENTRY_SIZE_MAX, &contents))
        return false;
    struct cursor cursor = cursor_over(contents.bytes, contents.size);
    uint32_t checksum = cursor_u32(&cursor);
    part->series = copy_string(cursor_string(&cursor));
    if (cursor.failed ||
        checksum != checksum_of(contents.bytes + sizeof checksum, contents.size - sizeof checksum))
        return false;
    buffer_add(&part->body, contents.bytes + cursor.position, cursor_remaining(&cursor));
    return true;
}

bool spool_remove(const struct spool *spool, struct spool_entry *entry)
{
    bool removed = unlinkat(spool->folder, entry->name, 0) == 0 || errno == ENOENT;
    spool_entry_free(entry);
    return removed;
}

void spool_entry_free(struct spool_entry *entry)
{
    close_indirect(&entry->descriptor);
    free(TAKE(entry->name));
}
