#include "process/mapped_file.h"

#include "base/hash.h"
#include "base/map.h"
#include "base/system.h"
#include "process/deleted_library.h"
#include "process/procfs.h"

#include <inttypes.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define DELETED " (deleted)"

/* A small file that was built a moment ago may be overwritten in place as soon as it has run. */
#define FRESH_AGE (3600 * SECOND)
enum {
    FRESH_SIZE_MAX = 1 << 20
};

uint64_t mapping_device_of(const struct stat *status)
{
    return key_of_pair(major(status->st_dev), minor(status->st_dev));
}

bool mapping_is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//", "/memfd:", "/dev/zero", "/SYSV", "/anon_hugepage"};
    return starts_with_any(path, prefixes, COUNT_OF(prefixes)) || path[0] != '/';
}

bool mapping_is_deleted(const char *path)
{
    return ends_with(path, DELETED);
}

static size_t plain_length(const char *path)
{
    return strlen(path) - (mapping_is_deleted(path) ? strlen(DELETED) : 0);
}

char *mapping_plain_path(const char *path)
{
    char *plain = copy_string(path);
    plain[plain_length(path)] = '\0';
    return plain;
}

uint64_t mapping_digest(const struct memory_mapping *mapping)
{
    uint64_t hash = hash_mix(hash_bytes(mapping->path, plain_length(mapping->path)),
                             hash_bytes(mapping->build_id, strlen(mapping->build_id)));
    return hash_mix(hash_mix(hash_mix(hash, mapping->device), mapping->inode), mapping->generation);
}

void mapped_file_free(struct mapped_file *file)
{
    binary_release(TAKE(file->binary));
    binary_release(TAKE(file->original));
}

struct search {
    const struct memory_mapping *mapping;
    const char *path;
    uint64_t mapped_at;
    struct root *root;
    bool root_is_current;

    struct binary *found;
    bool is_not_elf;
    bool was_rewritten; /* its inode has had other contents since it was mapped */
};

/* A time in the future is that of another machine's clock, and tells nothing. */
bool mapped_file_predates(const struct binary *binary, uint64_t time)
{
    uint64_t modified = nanoseconds_of(binary->status.st_mtim);
    return modified <= time || modified > clock_nanoseconds(CLOCK_REALTIME);
}

static bool is_on_device_of(const struct memory_mapping *mapping, const struct stat *status)
{
    return mapping_device_of(status) == mapping->device;
}

/*
 * Without a build id the inode has to do. But a rebuilt file often gets the inode of the one it
 * replaced, and overlayfs shows another device and inode than the one mapped; `same_place` says
 * that the file was reached as the process itself would reach it.
 */
static bool is_mapped_file(struct search *search, const struct binary *binary, bool same_place)
{
    if (search->mapping->build_id[0])
        return strcmp(binary->build_id, search->mapping->build_id) == 0;
    if (binary->status.st_ino != search->mapping->inode)
        return same_place && !is_on_device_of(search->mapping, &binary->status) &&
               nanoseconds_of(binary->status.st_ctim) <= search->mapped_at;
    uint32_t generation = search->mapping->generation ? binary_generation(binary) : 0;
    bool is_same = mapped_file_predates(binary, search->mapped_at) &&
                   (!generation || generation == search->mapping->generation);
    search->was_rewritten |= !is_same;
    return is_same;
}

/* Takes the descriptor, which may be -1. True if that ends the search. */
static bool try_file(struct search *search, int descriptor, struct root *root, const char *path,
                     bool same_place)
{
    struct stat status;
    if (descriptor < 0)
        return false;
    bool same_inode = fstat(descriptor, &status) == 0 && status.st_ino == search->mapping->inode;
    struct binary *binary = binary_new(descriptor, path, root);
    search->is_not_elf =
        !binary && same_inode && nanoseconds_of(status.st_mtim) <= search->mapped_at;
    if (binary && is_mapped_file(search, binary, same_place))
        search->found = TAKE(binary);
    binary_release(binary);
    return search->found || search->is_not_elf;
}

static bool is_still_in_place(const struct search *search)
{
    return search->root_is_current && !mapping_is_deleted(search->mapping->path);
}

static bool try_inside(struct search *search, const char *path, bool same_place)
{
    return try_file(search, root_open(search->root, path), search->root, path, same_place);
}

/* A process can leave its libraries outside when it changes its root. */
static bool try_outside(struct search *search)
{
    const struct memory_mapping *mapping = search->mapping;
    struct root *outside = root_outside_of(search->root);
    AUTO_CLOSE int descriptor = outside ? root_open(outside, search->path) : -1;
    struct stat status;
    /* An inode's number means nothing on another file system, and Btrfs shows two devices for one.
     */
    bool is_comparable = descriptor >= 0 && fstat(descriptor, &status) == 0 &&
                         (mapping->build_id[0] || is_on_device_of(mapping, &status) ||
                          strcmp(read_link(proc_path(mapping->tid, "ns/mnt").path).path,
                                 read_link("/proc/self/ns/mnt").path) == 0);
    bool ends = is_comparable &&
                try_file(search, take_descriptor(&descriptor), outside, search->path, false);
    root_release(outside);
    return ends;
}

/* perf gives a path from the process's root, but /proc from above it if it is a chroot. */
static bool try_paths(struct search *search)
{
    if (!search->root || mapping_is_anonymous(search->path))
        return false;
    if (search->root->is_ours)
        return try_inside(search, search->path, is_still_in_place(search));
    struct link_target root = read_link(proc_path(search->mapping->tid, "root").path);
    size_t length = search->mapping->listed_at && root.path[1] ? strlen(root.path) : 0;
    if (starts_with(search->path, root.path) && length && search->path[length] == '/')
        return try_inside(search, search->path + length, is_still_in_place(search));
    return try_inside(search, search->path, !length && is_still_in_place(search)) ||
           try_outside(search);
}

static bool try_link(struct search *search, const char *name)
{
    const struct memory_mapping *mapping = search->mapping;
    struct proc_path link = proc_path(mapping->tid, name);
    struct link_target target = read_link(link.path);
    return target.path[0] && try_file(search, root_open_mapped(link.path), search->root,
                                      search->path, strcmp(target.path, mapping->path) == 0);
}

static struct mapped_file find_file(struct search *search)
{
    const struct memory_mapping *mapping = search->mapping;
    /* The links reach a deleted file while it is still mapped. Only root may follow the first. */
    AUTO_FREE char *mapped = format_string("map_files/%" PRIx64 "-%" PRIx64, mapping->start,
                                           mapping->start + mapping->size);
    if (try_paths(search) || try_link(search, mapped) || try_link(search, "exe") ||
        search->was_rewritten)
        return (struct mapped_file){.binary = search->found,
                                    .original = binary_retain(search->found),
                                    .is_not_elf = search->is_not_elf};
    struct mapped_file file = deleted_library_recover(mapping, search->root);
    if (file.binary && mapping->build_id[0] && !is_mapped_file(search, file.binary, false))
        mapped_file_free(&file);
    return file;
}

static struct binary *copy_of(const struct binary *binary)
{
    size_t size = (size_t)binary->status.st_size;
    AUTO_FREE void *bytes = allocate(size, 1);
    if (pread(binary->descriptor, bytes, size, 0) != (ssize_t)size || binary_changed(binary))
        return NULL;
    return binary_from_memory(bytes, size, binary->path, binary->root);
}

uint64_t mapped_file_fingerprint(const struct binary *original)
{
    const struct stat *status = &original->status;
    return hash_mix(hash_mix(status->st_ino, (uint64_t)status->st_size),
                    nanoseconds_of(status->st_mtim));
}

struct mapped_file mapped_file_open(const struct memory_mapping *mapping, uint64_t mapped_at,
                                    struct root **root)
{
    struct root *current = root_of_process(mapping->tid);
    if (current) {
        root_release(*root);
        *root = current;
    }
    AUTO_FREE char *path = mapping_plain_path(mapping->path);
    struct mapped_file file = find_file(&(struct search){.mapping = mapping,
                                                         .path = path,
                                                         .mapped_at = mapped_at,
                                                         .root = *root,
                                                         .root_is_current = current});
    if (!file.original)
        return file;

    const struct stat *status = &file.original->status;
    uint64_t modified = nanoseconds_of(status->st_mtim);
    file.fingerprint = mapped_file_fingerprint(file.original);
    bool fresh = status->st_size <= FRESH_SIZE_MAX && modified + FRESH_AGE > mapped_at;
    struct binary *copy = fresh ? copy_of(file.original) : NULL;
    if (copy) {
        binary_release(file.binary);
        file.binary = copy;
    }
    return file;
}

struct binary *own_vdso(void)
{
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    struct root *root = root_of_folder("/");
    struct binary *binary = binary_from_memory(header, size, VDSO_PATH, root);
    root_release(root);
    return binary;
}
