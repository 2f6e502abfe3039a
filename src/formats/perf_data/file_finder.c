#include "formats/perf_data/file_finder.h"

#include "base/hash.h"
#include "base/system.h"
#include "formats/perf_data/build_id_cache.h"
#include "symbols/elf/vdso.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/sysmacros.h>

enum {
    /* perf keeps only this much of a build id. */
    RECORDED_ID_LENGTH_MAX = 40,
    /* overlayfs may put the number of a layer above these bits. */
    INODE_BITS = 48,
};

struct found_file {
    struct mapped_file file;
    bool has_build_id; /* in the recording */
};

struct file_finder {
    const struct metadata *metadata;
    const char *symfs;
    struct root *own_root, *symfs_root;
    struct map files; /* of struct found_file, by what the recording says of them */
};

struct search {
    const struct file_finder *finder;
    const struct perf_mapping *mapping;
    const char *path;
    uint64_t mapped_before; /* on the real-time clock */
};

struct file_finder *file_finder_new(const struct metadata *metadata, const char *symfs,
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
    struct file_finder finder = {metadata, symfs, root_of_folder("/"), symfs_root, {0}};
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
    int descriptor = root ? root_open(root, path) : -1;
    return descriptor >= 0 ? binary_new(descriptor, search->path, root) : NULL;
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

static bool is_on_device(const struct search *search, const struct binary *binary)
{
    dev_t device = binary->status.st_dev;
    return key_of_pair(major(device), minor(device)) == search->mapping->memory.device;
}

enum likeness {
    OTHER_INODE,
    SAME_NUMBER, /* which a new file often takes over from the one that it replaces */
    SAME_GENERATION,
};

static enum likeness compare_inodes(const struct search *search, const struct binary *binary)
{
    const struct perf_mapping *mapping = search->mapping;
    if ((binary->status.st_ino ^ mapping->memory.inode) << (64 - INODE_BITS))
        return OTHER_INODE;
    uint32_t generation = mapping->memory.generation ? binary_generation(binary) : 0;
    if (!generation)
        return SAME_NUMBER;
    return generation == mapping->memory.generation ? SAME_GENERATION : OTHER_INODE;
}

/* The time of change is a poorer bound: perf's cache moves it, by linking to the file. */
static uint64_t creation_time_of_binary(const struct binary *binary)
{
    return creation_time_of(binary->descriptor) ?: nanoseconds_of(binary->status.st_ctim);
}

/* Without a clock, nothing tells whether that was before or after it was mapped. */
static bool was_overwritten_meanwhile(const struct search *search, const struct binary *binary)
{
    const struct metadata *metadata = search->finder->metadata;
    uint64_t modified = nanoseconds_of(binary->status.st_mtim);
    return !metadata->wall_offset && creation_time_of_binary(binary) <= metadata->created_at &&
           metadata->created_at < modified && modified < metadata->written_at;
}

/* An old time of modification is not enough, since a package manager gives one to a new file. */
static bool is_evidently_mapped(const struct search *search, const struct binary *binary)
{
    const struct metadata *metadata = search->finder->metadata;
    if (nanoseconds_of(binary->status.st_mtim) >= search->mapped_before ||
        was_overwritten_meanwhile(search, binary))
        return false;
    if (!search->mapping->memory.inode)
        return nanoseconds_of(binary->status.st_ctim) < search->mapped_before &&
               metadata_is_of_this_host(metadata);
    enum likeness likeness = compare_inodes(search, binary);
    if (likeness != SAME_NUMBER)
        return likeness == SAME_GENERATION;
    return creation_time_of_binary(binary) < search->mapped_before &&
           (metadata->host ? metadata_is_of_this_host(metadata) : is_on_device(search, binary));
}

/* Whether the file took the place of the mapped one while the recording went on. */
static bool is_successor(const struct search *search, const struct binary *binary)
{
    uint64_t end = search->finder->metadata->written_at;
    uint64_t modified = nanoseconds_of(binary->status.st_mtim);
    if (!is_on_device(search, binary))
        return false;
    if (compare_inodes(search, binary) == OTHER_INODE)
        return creation_time_of_binary(binary) < end;
    return (search->mapped_before <= modified && modified < end) ||
           was_overwritten_meanwhile(search, binary);
}

/* perf fills its table of build ids when the recording ends, from the files as they then are. */
static bool has_id_of_successor(const struct search *search)
{
    const struct file_finder *finder = search->finder;
    if (!search->mapping->memory.inode || !metadata_is_of_this_host(finder->metadata))
        return false;
    struct binary *binary = open_in(search, finder->own_root, search->path);
    bool is_misled = binary && has_build_id(search, binary) && is_successor(search, binary);
    binary_release(binary);
    return is_misled;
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
        {finder->symfs_root, strrchr(search->path, '/')},
        {finder->own_root, search->path},
    };
    struct binary *binary = NULL;
    for (size_t i = 0; i < COUNT_OF(places) && !binary && search->path[0] == '/'; i++)
        binary = keep_if(search, open_in(search, places[i].root, places[i].path), has_build_id);
    return binary ? binary : find_in_cache(search, "elf");
}

static struct binary *find_by_evidence(const struct search *search)
{
    const struct file_finder *finder = search->finder;
    if (mapping_is_anonymous(search->path))
        return NULL;
    struct binary *binary = open_in(search, finder->symfs_root, search->path);
    return binary ? binary
                  : keep_if(search, open_in(search, finder->own_root, search->path),
                            is_evidently_mapped);
}

static bool is_narrow(const struct perf_mapping *mapping)
{
    return mapping->memory.start <= UINT32_MAX;
}

static struct binary *find_vdso(const struct search *search)
{
    if (search->mapping->build_id[0]) {
        struct binary *binary = keep_if(search, own_vdso(), has_build_id);
        return binary ? binary : find_in_cache(search, "vdso");
    }
    bool is_ours = metadata_is_of_this_host(search->finder->metadata) &&
                   is_narrow(search->mapping) == (UINTPTR_MAX == UINT32_MAX);
    return is_ours ? own_vdso() : NULL;
}

/* A 64-bit kernel has a second vDSO for 32-bit programs. */
static const char *listed_build_id(const struct metadata *metadata,
                                   const struct perf_mapping *mapping)
{
    bool is_second_vdso = strcmp(mapping->memory.path, VDSO_PATH) == 0 && is_narrow(mapping) &&
                          metadata->architecture && strstr(metadata->architecture, "64");
    return metadata_build_id(metadata, is_second_vdso ? "[vdso32]" : mapping->memory.path);
}

static uint64_t time_after_mapping(const struct file_finder *finder, uint64_t time)
{
    if (finder->metadata->wall_offset && time)
        return time + finder->metadata->wall_offset;
    return finder->metadata->written_at ? finder->metadata->written_at
                                        : clock_nanoseconds(CLOCK_REALTIME);
}

static struct mapped_file search_for(const struct file_finder *finder,
                                     const struct perf_mapping *mapping, uint64_t time)
{
    AUTO_FREE char *path = mapping_plain_path(mapping->memory.path);
    const struct search search = {finder, mapping, path, time_after_mapping(finder, time)};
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

static uint64_t description_of(const struct perf_mapping *mapping)
{
    const struct memory_mapping *memory = &mapping->memory;
    uint64_t hash = hash_mix(hash_bytes(memory->path, strlen(memory->path)),
                             hash_bytes(mapping->build_id, strlen(mapping->build_id)));
    hash = hash_mix(hash_mix(hash, memory->device), memory->inode);
    return hash_mix(hash_mix(hash, memory->generation), is_narrow(mapping));
}

struct mapped_file file_finder_find(struct file_finder *finder, struct perf_mapping *mapping,
                                    uint64_t time)
{
    if (!mapping->build_id[0])
        snprintf(mapping->build_id, sizeof mapping->build_id, "%s",
                 listed_build_id(finder->metadata, mapping));
    union map_value *known = map_insert(&finder->files, description_of(mapping));
    if (!known->pointer) {
        struct found_file found = {search_for(finder, mapping, time), mapping->build_id[0]};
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
        if (!binary || found->has_build_id || finder->metadata->wall_offset ||
            binary->root != finder->own_root ||
            nanoseconds_of(binary->status.st_mtim) < creation_time_of_binary(binary) + SECOND)
            continue;
        AUTO_FREE char *note = format_string(
            "%s has been overwritten in place, and has no recorded build id. Its names are wrong "
            "if this perf.data is a later copy. `perf record --buildid-mmap` leaves no doubt.",
            base_name(binary->path));
        profile_add_property(profile, PROPERTY_NOTE, note);
    }
}

int file_finder_open_list(const struct file_finder *finder, const char *path)
{
    int descriptor = -1;
    if (finder->symfs_root && (descriptor = root_open(finder->symfs_root, path)) < 0)
        descriptor = root_open(finder->symfs_root, strrchr(path, '/'));
    /* Process numbers mean nothing on another host. */
    if (descriptor < 0 && (!finder->metadata->host || metadata_is_of_this_host(finder->metadata)))
        descriptor = root_open(finder->own_root, path);
    return descriptor;
}
