#include "resolve/offline/file_finder.h"

#include "base/hash.h"
#include "base/map.h"
#include "base/system.h"
#include "process/procfs.h"

#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    /* perf keeps only this much of a build id. */
    RECORDED_ID_LENGTH_MAX = 40,
    /* overlayfs may put the number of a layer above these bits. */
    INODE_BITS = 48,
};

struct found_file {
    struct mapped_file file;
    bool has_build_id; /* in the input */
};

struct file_finder {
    const struct provenance *provenance;
    const char *symfs;
    struct root *own_root, *symfs_root;
    struct map files; /* of struct found_file, by what the input says of them */
};

struct search {
    const struct file_finder *finder;
    const struct memory_mapping *mapping;
    const char *path;
    uint64_t mapped_before; /* on the real-time clock */
    file_test *test;        /* or NULL */
};

void provenance_read_dates(struct provenance *provenance, int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    provenance->created_at = creation_time_of(descriptor);
    provenance->written_at = nanoseconds_of(status.st_mtim);
}

bool provenance_is_this_host(const struct provenance *provenance)
{
    struct utsname ours;
    return provenance->host && provenance->release && uname(&ours) == 0 &&
           strcmp(provenance->host, ours.nodename) == 0 &&
           strcmp(provenance->release, ours.release) == 0;
}

struct file_finder *file_finder_new(const struct provenance *provenance, const char *symfs,
                                    struct error *error)
{
    struct root *symfs_root = symfs ? root_of_folder(symfs) : NULL;
    if (symfs && !symfs_root) {
        fail_errno(error, "Give --symfs the folder that stands for the recorded machine's root.",
                   "cannot open the folder %s", symfs);
        return NULL;
    }
    /* A recording of a whole machine maps more files than the usual soft limit allows. */
    raise_descriptor_limit();
    struct file_finder finder = {provenance, symfs, root_of_folder("/"), symfs_root, {0}};
    return copy_bytes(&finder, sizeof finder);
}

void file_finder_free(struct file_finder *finder)
{
    if (!finder)
        return;
    map_for_each (entry, &finder->files) {
        binary_release(((struct found_file *)entry->value.pointer)->file.binary);
        free(entry->value.pointer);
    }
    map_free(&finder->files);
    root_release(finder->own_root);
    root_release(finder->symfs_root);
    free(finder);
}

static struct binary *open_in(const struct search *search, struct root *root, const char *path)
{
    return root ? binary_new(root_open(root, path), search->path, root) : NULL;
}

/* Takes the binary, which may be NULL, and gives it back if it passes. */
static struct binary *keep_if(const struct search *search, struct binary *binary,
                              bool (*passes)(const struct search *, const struct binary *))
{
    if (binary && passes(search, binary))
        return binary;
    binary_release(binary);
    return NULL;
}

static bool has_build_id(const struct search *search, const struct binary *binary)
{
    return strncmp(binary->build_id, search->mapping->build_id, RECORDED_ID_LENGTH_MAX) == 0;
}

static bool passes_test(const struct search *search, const struct binary *binary)
{
    return !search->test || search->test(binary, search->mapping);
}

struct file_id {
    uint64_t device, inode;
};

static struct file_id id_by_stat(const struct binary *binary)
{
    return (struct file_id){mapping_device_of(&binary->status), binary->status.st_ino};
}

/* On overlayfs and btrfs, the maps of a process show other numbers than stat() does. */
static struct file_id id_as_mapped(const struct binary *binary)
{
    void *start = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, binary->descriptor, 0);
    if (start == MAP_FAILED)
        return id_by_stat(binary);
    CLEANUP(mapping_list_free) struct mapping_list own = {0};
    procfs_read_mappings(getpid(), getpid(), &own);
    munmap(start, 1);
    vector_for_each (mapping, &own.mappings)
        if (mapping->start == (uintptr_t)start)
            return (struct file_id){mapping->device, mapping->inode};
    return id_by_stat(binary);
}

/* libprofiler writes 0 for every device. */
static bool is_on_device(const struct search *search, struct file_id id)
{
    return !search->mapping->device || id.device == search->mapping->device;
}

enum likeness {
    OTHER_INODE,
    SAME_NUMBER, /* which a new file often takes over from the one that it replaces */
    SAME_GENERATION,
};

static enum likeness compare_inodes(const struct search *search, const struct binary *binary,
                                    struct file_id id)
{
    const struct memory_mapping *mapping = search->mapping;
    if ((id.inode ^ mapping->inode) << (64 - INODE_BITS))
        return OTHER_INODE;
    uint32_t generation = mapping->generation ? binary_generation(binary) : 0;
    if (!generation)
        return SAME_NUMBER;
    return generation == mapping->generation ? SAME_GENERATION : OTHER_INODE;
}

static uint64_t creation_time_of_binary(const struct binary *binary)
{
    return creation_time_of(binary->descriptor) ?: nanoseconds_of(binary->status.st_ctim);
}

/* Without a clock, nothing tells whether that was before or after it was mapped. */
static bool was_overwritten_meanwhile(const struct search *search, const struct binary *binary)
{
    const struct provenance *provenance = search->finder->provenance;
    uint64_t modified = nanoseconds_of(binary->status.st_mtim);
    return !provenance->wall_offset && creation_time_of_binary(binary) <= provenance->created_at &&
           provenance->created_at < modified && modified < provenance->written_at;
}

/* An old mtime is not enough, since a package manager gives one to a new file. */
static bool is_mapped_inode(const struct search *search, const struct binary *binary,
                            struct file_id id)
{
    const struct provenance *provenance = search->finder->provenance;
    enum likeness likeness = compare_inodes(search, binary, id);
    if (likeness != SAME_NUMBER)
        return likeness == SAME_GENERATION;
    uint64_t there_since = provenance->links_to_files ? creation_time_of_binary(binary)
                                                      : nanoseconds_of(binary->status.st_ctim);
    return there_since < search->mapped_before &&
           (provenance->host ? provenance_is_this_host(provenance) : is_on_device(search, id));
}

static bool is_evidently_mapped(const struct search *search, const struct binary *binary)
{
    if (nanoseconds_of(binary->status.st_mtim) >= search->mapped_before ||
        was_overwritten_meanwhile(search, binary) || !passes_test(search, binary))
        return false;
    if (!search->mapping->inode)
        return nanoseconds_of(binary->status.st_ctim) < search->mapped_before &&
               provenance_is_this_host(search->finder->provenance);
    return is_mapped_inode(search, binary, id_by_stat(binary)) ||
           is_mapped_inode(search, binary, id_as_mapped(binary));
}

/* Whether the file took the place of the mapped one while the recording went on. */
static bool is_successor(const struct search *search, const struct binary *binary)
{
    uint64_t end = search->finder->provenance->written_at;
    uint64_t modified = nanoseconds_of(binary->status.st_mtim);
    struct file_id id = id_by_stat(binary);
    if (!is_on_device(search, id))
        return false;
    if (compare_inodes(search, binary, id) == OTHER_INODE)
        return creation_time_of_binary(binary) < end;
    return (search->mapped_before <= modified && modified < end) ||
           was_overwritten_meanwhile(search, binary);
}

/* perf fills its table of build ids when the recording ends, from the files as they then are. */
static bool has_id_of_successor(const struct search *search)
{
    const struct file_finder *finder = search->finder;
    if (!search->mapping->inode || !provenance_is_this_host(finder->provenance))
        return false;
    struct binary *binary = open_in(search, finder->own_root, search->path);
    bool is_misled = binary && has_build_id(search, binary) && is_successor(search, binary);
    binary_release(binary);
    return is_misled;
}

/* Takes the path, and gives it back if it leads to a file. */
static char *if_file(char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        return path;
    free(path);
    return NULL;
}

/* An entry is a folder. In an old cache it is the file itself. */
static char *find_cached(const char *parent, const char *folder, const char *build_id,
                         const char *kind)
{
    if (!parent || !*parent)
        return NULL;
    AUTO_FREE char *entry =
        format_string("%s%s/.build-id/%.2s/%s", parent, folder, build_id, build_id + 2);
    char *path = if_file(format_string("%s/%s", entry, kind));
    return path ? path : if_file(TAKE(entry));
}

char *build_id_cache_find(const char *symfs, const char *build_id, const char *kind)
{
    if (strlen(build_id) <= 2)
        return NULL;
    char *path = find_cached(symfs, "/.debug", build_id, kind);
    if (!path)
        path = find_cached(getenv("PERF_BUILDID_DIR"), "", build_id, kind);
    return path ? path : find_cached(getenv("HOME"), "/.debug", build_id, kind);
}

static struct binary *find_in_cache(const struct search *search, const char *kind)
{
    const struct file_finder *finder = search->finder;
    AUTO_FREE char *path = build_id_cache_find(finder->symfs, search->mapping->build_id, kind);
    AUTO_FREE char *absolute = path ? realpath(path, NULL) : NULL;
    return absolute ? keep_if(search, open_in(search, finder->own_root, absolute), has_build_id)
                    : NULL;
}

static struct binary *find_by_build_id(const struct search *search)
{
    const struct file_finder *finder = search->finder;
    const struct {
        struct root *root;
        const char *path;
    } places[] = {
        {finder->symfs_root, search->path},
        {finder->symfs_root, base_name(search->path)},
        {finder->own_root, search->path},
    };
    struct binary *binary = NULL;
    for (size_t i = 0; i < COUNT_OF(places) && !binary; i++)
        binary = keep_if(search, open_in(search, places[i].root, places[i].path), has_build_id);
    return binary ? binary : find_in_cache(search, "elf");
}

static struct binary *find_by_evidence(const struct search *search)
{
    const struct file_finder *finder = search->finder;
    /* A path that is not absolute is the kernel's name for some memory, or a tool's for a file. */
    if (search->path[0] == '/' && mapping_is_anonymous(search->path))
        return NULL;
    struct binary *binary =
        keep_if(search, open_in(search, finder->symfs_root, search->path), passes_test);
    return binary ? binary
                  : keep_if(search, open_in(search, finder->own_root, search->path),
                            is_evidently_mapped);
}

static bool is_narrow(const struct memory_mapping *mapping)
{
    return mapping->start <= UINT32_MAX;
}

static struct binary *find_vdso(const struct search *search)
{
    if (search->mapping->build_id[0]) {
        struct binary *binary = keep_if(search, own_vdso(), has_build_id);
        return binary ? binary : find_in_cache(search, "vdso");
    }
    bool is_ours = provenance_is_this_host(search->finder->provenance) &&
                   is_narrow(search->mapping) == (UINTPTR_MAX == UINT32_MAX);
    return is_ours ? own_vdso() : NULL;
}

static uint64_t time_after_mapping(const struct file_finder *finder, uint64_t time)
{
    if (finder->provenance->wall_offset && time)
        return time + finder->provenance->wall_offset;
    /* File times go by the tick, so a program can have the same as its profile. */
    return finder->provenance->written_at ? finder->provenance->written_at + 1
                                          : clock_nanoseconds(CLOCK_REALTIME);
}

static struct mapped_file search_for(const struct file_finder *finder,
                                     const struct memory_mapping *mapping, uint64_t time,
                                     file_test *test)
{
    AUTO_FREE char *path = mapping_plain_path(mapping->path);
    const struct search search = {finder, mapping, path, time_after_mapping(finder, time), test};
    struct mapped_file file = {0};
    if (strcmp(path, VDSO_PATH) == 0)
        file.binary = find_vdso(&search);
    else if (!mapping->build_id[0])
        file.binary = find_by_evidence(&search);
    else if (!has_id_of_successor(&search))
        file.binary = find_by_build_id(&search);
    if (file.binary)
        file.fingerprint =
            hash_mix(file.binary->status.st_ino, nanoseconds_of(file.binary->status.st_mtim));
    return file;
}

struct binary *file_finder_open(const struct file_finder *finder,
                                const struct memory_mapping *mapping, file_test *test)
{
    return search_for(finder, mapping, 0, test).binary;
}

struct mapped_file file_finder_find(struct file_finder *finder,
                                    const struct memory_mapping *mapping, uint64_t time)
{
    uint64_t key = hash_mix(mapping_digest(mapping),
                            key_of_pair(mapping_is_deleted(mapping->path), is_narrow(mapping)));
    union map_value *known = map_insert(&finder->files, key);
    if (!known->pointer) {
        struct found_file found = {search_for(finder, mapping, time, NULL), mapping->build_id[0]};
        known->pointer = copy_bytes(&found, sizeof found);
    }
    return ((struct found_file *)known->pointer)->file;
}

void file_finder_note_doubts(const struct file_finder *finder, struct profile *profile)
{
    map_for_each (entry, &finder->files) {
        const struct found_file *found = entry->value.pointer;
        const struct binary *binary = found->file.binary;
        /* A linker takes a moment to write a file. */
        if (!binary || found->has_build_id || finder->provenance->wall_offset ||
            binary->root != finder->own_root ||
            nanoseconds_of(binary->status.st_mtim) < creation_time_of_binary(binary) + SECOND)
            continue;
        profile_add_note(
            profile,
            "%s has been overwritten in place, and has no recorded build id. Its names are wrong "
            "if this perf.data is a later copy. `perf record --buildid-mmap` leaves no doubt.",
            base_name(binary->path));
    }
}

int file_finder_open_list(const struct file_finder *finder, const char *path)
{
    int descriptor = -1;
    if (finder->symfs_root && (descriptor = root_open(finder->symfs_root, path)) < 0)
        descriptor = root_open(finder->symfs_root, strrchr(path, '/'));
    /* Process numbers mean nothing on another host. */
    if (descriptor < 0 &&
        (!finder->provenance->host || provenance_is_this_host(finder->provenance)))
        descriptor = root_open(finder->own_root, path);
    return descriptor;
}
