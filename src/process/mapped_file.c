#include "process/mapped_file.h"

#include "base/hash.h"
#include "base/system.h"

#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>

#define DELETED " (deleted)"

/* A small file that was built a moment ago may be overwritten in place as soon as it has run. */
#define FRESH_AGE (3600 * SECOND)
enum {
    FRESH_SIZE_MAX = 1 << 20
};

bool mapping_is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//", "/memfd:", "/dev/zero", "/SYSV", "/anon_hugepage"};
    return starts_with_any(path, prefixes, COUNT_OF(prefixes)) || path[0] != '/';
}

char *mapping_plain_path(const char *path)
{
    char *plain = copy_string(path);
    if (ends_with(plain, DELETED))
        plain[strlen(plain) - strlen(DELETED)] = '\0';
    return plain;
}

struct search {
    const struct memory_mapping *mapping;
    const char *path;
    uint64_t mapped_at;
    struct root *root;
};

/*
 * Without a build id the inode has to do. But a rebuilt file often gets the inode of the one it
 * replaced, and overlayfs shows another inode than the one mapped; `same_place` says that the
 * file was reached as the process itself would reach it.
 */
static bool is_mapped_file(const struct search *search, const struct binary *binary,
                           bool same_place)
{
    if (search->mapping->build_id[0])
        return strcmp(binary->build_id, search->mapping->build_id) == 0;
    uint64_t modified = nanoseconds_of(binary->status.st_mtim);
    if (binary->status.st_ino == search->mapping->inode)
        return modified <= search->mapped_at || modified > clock_nanoseconds(CLOCK_REALTIME);
    return same_place && nanoseconds_of(binary->status.st_ctim) <= search->mapped_at;
}

static struct binary *accept_file(const struct search *search, int descriptor, bool same_place)
{
    struct binary *binary =
        descriptor >= 0 ? binary_new(descriptor, search->path, search->root) : NULL;
    if (!binary || is_mapped_file(search, binary, same_place))
        return binary;
    binary_release(binary);
    return NULL;
}

static struct binary *try_link(const struct search *search, const char *link)
{
    char target[PATH_MAX + sizeof DELETED] = "";
    if (readlink(link, target, sizeof target - 1) < 0)
        return NULL;
    return accept_file(search, root_open_mapped(link), strcmp(target, search->mapping->path) == 0);
}

static struct binary *find_file(const struct search *search, bool root_is_current)
{
    const struct memory_mapping *mapping = search->mapping;
    struct binary *binary = NULL;
    if (search->root && !mapping_is_anonymous(mapping->path))
        binary = accept_file(search, root_open(search->root, search->path),
                             root_is_current && !ends_with(mapping->path, DELETED));
    if (binary)
        return binary;
    /* These reach a deleted file while it is still mapped. Only root may follow the first. */
    AUTO_FREE char *mapped = format_string("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mapping->tid,
                                           mapping->start, mapping->start + mapping->size);
    AUTO_FREE char *program = format_string("/proc/%d/exe", mapping->tid);
    binary = try_link(search, mapped);
    return binary ? binary : try_link(search, program);
}

static struct binary *copy_of(const struct binary *binary)
{
    size_t size = (size_t)binary->status.st_size;
    AUTO_FREE void *bytes = allocate(size, 1);
    if (pread(binary->descriptor, bytes, size, 0) != (ssize_t)size || binary_changed(binary))
        return NULL;
    return binary_from_memory(bytes, size, binary->path, binary->root);
}

struct mapped_file mapped_file_open(const struct memory_mapping *mapping, uint64_t mapped_at,
                                    struct root **root)
{
    /* /proc is read later than the event that calls for it, and shows what has come since. */
    mapped_at = max_u64(mapped_at, mapping->listed_at);
    struct root *current = root_of_process(mapping->tid);
    if (current) {
        root_release(*root);
        *root = current;
    }
    AUTO_FREE char *path = mapping_plain_path(mapping->path);
    struct mapped_file file = {
        .binary = find_file(&(struct search){mapping, path, mapped_at, *root}, current != NULL)};
    if (!file.binary)
        return file;

    const struct stat *status = &file.binary->status;
    uint64_t modified = nanoseconds_of(status->st_mtim);
    file.fingerprint = hash_mix(hash_mix(status->st_ino, (uint64_t)status->st_size), modified);
    bool fresh = status->st_size <= FRESH_SIZE_MAX && modified + FRESH_AGE > mapped_at;
    struct binary *copy = fresh ? copy_of(file.binary) : NULL;
    if (copy) {
        binary_release(file.binary);
        file.binary = copy;
        file.is_copy = true;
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
    struct binary *binary = binary_from_memory(header, size, "[vdso]", root);
    root_release(root);
    return binary;
}
