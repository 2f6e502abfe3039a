#include "formats/common/mapped_code.h"

#include "base/system.h"
#include "formats/perf_data/build_id_cache.h"
#include "process/procfs.h"
#include "resolve/images.h"
#include "resolve/offline/foreign_code.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    PAGE_SIZE_MAX = 64 << 10,
    NAMES_IN_WARNING = 3,
};

void mapped_code_free(struct mapped_code *code)
{
    map_for_each (entry, &code->names) {
        code_names_free(entry->value.pointer);
        free(entry->value.pointer);
    }
    map_free(&code->names);
    vector_for_each (mapping, &code->mappings)
        vector_free(&mapping->returns);
    vector_free(&code->mappings);
    binary_release(code->exe);
}

size_t mapped_code_add(struct mapped_code *code, const struct memory_mapping *mapping)
{
    struct string_pool *strings = &code->reading->profile->strings;
    struct code_mapping added = {.described = *mapping};
    AUTO_FREE char *path = mapping_plain_path(mapping->path);
    added.described.path = string_pool_intern(strings, path);
    added.described.build_id = string_pool_intern(strings, mapping->build_id);
    added.kind = foreign_code_kind(path, mapping->start);
    vector_push(&code->mappings, added);
    return code->mappings.count - 1;
}

void mapped_code_add_return(struct mapped_code *code, size_t position, uint64_t address)
{
    struct code_mapping *mapping = &code->mappings.items[position];
    if (mapping->returns.count == RETURNS_TO_CHECK)
        return;
    vector_for_each (known, &mapping->returns)
        if (*known == address)
            return;
    vector_push(&mapping->returns, address);
}

bool is_program_path(const char *path)
{
    const char *name = base_name(path);
    return *name && path[0] != '[' && !ends_with(name, ".so") && !strstr(name, ".so.") &&
           foreign_code_kind(path, 0) == CODE_NATIVE;
}

const char *mapped_code_program(const struct mapped_code *code)
{
    vector_for_each (mapping, &code->mappings)
        if (mapping->kind == CODE_NATIVE && is_program_path(mapping->described.path))
            return base_name(mapping->described.path);
    return NULL;
}

/* Whether the mapping could be one of this file's code. Nothing says that it is. */
static bool fits_code(const struct binary *binary, const struct code_mapping *mapping)
{
    const struct memory_mapping *described = &mapping->described;
    uint64_t address;
    if (!binary_address_of(binary, described->file_offset, described->size, &address))
        return false;
    uint64_t end = 0;
    vector_for_each (segment, &binary->segments)
        end = max_u64(end, segment->address + segment->size);
    /* A writer that did not know the size says that the mapping covers everything. */
    if (described->size <= INT64_MAX && address + described->size >= end + PAGE_SIZE_MAX)
        return false;
    uint64_t returns[RETURNS_TO_CHECK];
    size_t count = mapping->returns.count;
    for (size_t i = 0; i < count; i++)
        returns[i] = mapping->returns.items[i] - described->start + address;
    /* A signal's trampoline follows no call, nor does what a bad frame pointer leads to. */
    return count_false_returns(binary, returns, count) <= min_u64(count / 2, 1 + count / 8);
}

/* How likely it is that --exe stands for this mapping; 0 for not at all. */
static int likeness(const struct binary *exe, const struct code_mapping *mapping)
{
    const struct memory_mapping *described = &mapping->described;
    if (*described->build_id && strcmp(described->build_id, exe->build_id) == 0)
        return 4;
    if (strcmp(base_name(described->path), base_name(exe->path)) == 0)
        return 3;
    if (mapping->kind != CODE_NATIVE)
        return 0;
    return is_program_path(described->path) ? 2 : !*described->path;
}

/* A program that is not position-independent was where its file says. */
static void assume_mappings(struct mapped_code *code)
{
    vector_for_each (segment, &code->exe->segments) {
        struct memory_mapping mapping = {.start = segment->address,
                                         .size = segment->size,
                                         .file_offset = segment->file_offset,
                                         .path = code->exe->path};
        if (segment->executable && code->exe->segments.items[0].address)
            mapped_code_add(code, &mapping);
    }
}

static bool use_exe(struct mapped_code *code, struct error *error)
{
    static const char remedy[] = "Give --exe the very build that was profiled, or leave it out.";
    const char *path = code->reading->options->exe;
    code->exe = path ? open_exe(path, error) : NULL;
    if (!code->exe)
        return !path;
    if (!code->mappings.count)
        assume_mappings(code);
    int best = 0;
    for (size_t i = 0; i < code->mappings.count; i++) {
        int score = likeness(code->exe, &code->mappings.items[i]);
        code->exe_position = score > best ? i : code->exe_position;
        best = score > best ? score : best;
    }
    if (!best)
        return fail(error, "Leave out --exe.", "the file does not say where %s was mapped", path);
    const struct memory_mapping *mapping = &code->mappings.items[code->exe_position].described;
    if (*mapping->build_id && strcmp(mapping->build_id, code->exe->build_id) != 0)
        return fail(error, remedy, "--exe %s is not %s, which had the build id %s", path,
                    mapping->path, mapping->build_id);
    return *mapping->build_id || fits_code(code->exe, &code->mappings.items[code->exe_position]) ||
           fail(error, remedy,
                "--exe %s is not %s: its code does not fit the addresses in the profile", path,
                mapping->path);
}

bool mapped_code_use_options(struct mapped_code *code, struct error *error)
{
    const char *symfs = code->reading->options->symfs;
    struct root *root = symfs ? root_of_folder(symfs) : NULL;
    if (symfs && !root)
        return fail_errno(error,
                          "Give --symfs the folder that stands for the recorded machine's root.",
                          "cannot open the folder %s", symfs);
    root_release(root);
    return use_exe(code, error);
}

/* libprofiler writes 0 for every device. */
static bool is_same_inode(uint64_t device, uint64_t inode, const struct memory_mapping *wanted)
{
    return inode == wanted->inode && (!wanted->device || device == wanted->device);
}

/* On overlayfs and btrfs, the maps of a process show other numbers than stat() does. */
static bool is_mapped_as(const struct binary *binary, const struct memory_mapping *wanted)
{
    dev_t device = binary->status.st_dev;
    if (is_same_inode(key_of_pair(major(device), minor(device)), binary->status.st_ino, wanted))
        return true;
    void *start = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, binary->descriptor, 0);
    if (start == MAP_FAILED)
        return false;
    CLEANUP(mapping_list_free) struct mapping_list own = {0};
    procfs_read_mappings(getpid(), getpid(), &own);
    munmap(start, 1);
    vector_for_each (mapping, &own.mappings)
        if (mapping->start == (uintptr_t)start)
            return is_same_inode(mapping->device, mapping->inode, wanted);
    return false;
}

/*
 * A new file often gets the inode of the one that it replaces. A package manager gives it an old
 * time of modification, but not of change.
 */
static bool is_newer_than_input(const struct binary *binary, const struct input *input)
{
    struct stat status;
    if (fstat(input->descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    const struct timespec *changed = &binary->status.st_ctim;
    return changed->tv_sec != status.st_mtim.tv_sec ? changed->tv_sec > status.st_mtim.tv_sec
                                                    : changed->tv_nsec > status.st_mtim.tv_nsec;
}

/* Keeps the file at `path` under `folder` if it can be the mapping's. */
static struct binary *open_matching(const char *folder, const char *path,
                                    const struct code_mapping *mapping)
{
    struct root *root = folder && path ? root_of_folder(folder) : NULL;
    int descriptor = root ? root_open(root, path) : -1;
    struct binary *binary =
        descriptor >= 0 ? binary_new(descriptor, mapping->described.path, root) : NULL;
    root_release(root);
    const char *build_id = mapping->described.build_id;
    if (binary &&
        (*build_id ? strcmp(build_id, binary->build_id) == 0 : fits_code(binary, mapping)))
        return binary;
    binary_release(binary);
    return NULL;
}

static struct binary *find_by_build_id(const struct code_mapping *mapping, const char *symfs)
{
    struct binary *binary = open_matching("/", mapping->described.path, mapping);
    if (binary)
        return binary;
    AUTO_FREE char *cached = build_id_cache_find(symfs, mapping->described.build_id, "elf");
    AUTO_FREE char *whole_path = cached ? realpath(cached, NULL) : NULL;
    return open_matching("/", whole_path, mapping);
}

static struct binary *find_binary(const struct mapped_code *code,
                                  const struct code_mapping *mapping)
{
    const struct memory_mapping *described = &mapping->described;
    const struct memory_mapping *of_exe = &code->mappings.items[code->exe_position].described;
    if (code->exe && described->path == of_exe->path && described->build_id == of_exe->build_id)
        return binary_retain(code->exe);
    const char *symfs = code->reading->options->symfs;
    struct binary *binary = open_matching(symfs, described->path, mapping);
    if (!binary && *described->build_id)
        binary = open_matching(symfs, base_name(described->path), mapping);
    if (binary)
        return binary;
    if (*described->build_id)
        return find_by_build_id(mapping, symfs);
    binary = described->inode ? open_matching("/", described->path, mapping) : NULL;
    if (binary && is_mapped_as(binary, described) &&
        !is_newer_than_input(binary, code->reading->input))
        return binary;
    binary_release(binary);
    return NULL;
}

static void open_mapping(struct mapped_code *code, struct code_mapping *mapping)
{
    const struct memory_mapping *described = &mapping->described;
    struct profile *profile = code->reading->profile;
    mapping->is_open = true;
    mapping->placed = (struct mapping){
        .start = described->start,
        .size = described->size,
        .file_offset = described->file_offset,
        .module_address = mapping->kind == CODE_NATIVE ? described->file_offset : described->start,
    };
    struct binary *binary = mapping->kind == CODE_NATIVE ? find_binary(code, mapping) : NULL;
    if (!binary || !binary_address_of(binary, described->file_offset, described->size,
                                      &mapping->placed.module_address)) {
        binary_release(binary);
        const char *path = *described->path ? described->path : "[unknown]";
        mapping->placed.module =
            profile_add_module_variant(profile, path, described->build_id, VARIANT_UNREADABLE);
        return;
    }
    /* This is how a mapping of unknown size and place ends up with the file's own addresses. */
    if (described->size > INT64_MAX && !described->start)
        mapping->placed.module_address = 0;
    mapping->placed.module = profile_add_module(profile, binary->path, binary->build_id);
    union map_value *names = map_insert(&code->names, mapping->placed.module);
    if (!names->pointer) {
        struct code_names opened = code_names_of(binary_retain(binary));
        names->pointer = copy_bytes(&opened, sizeof opened);
    }
    mapping->names = names->pointer;
    binary_release(binary);
}

struct frame mapped_code_locate(struct mapped_code *code, size_t position, uint64_t address)
{
    struct code_mapping *mapping = &code->mappings.items[position];
    if (!mapping->is_open)
        open_mapping(code, mapping);
    return (struct frame){
        .kind = mapping->kind,
        .module = mapping->placed.module,
        .address = address - mapping->placed.start + mapping->placed.module_address,
    };
}

static frame_id add_named_frame(struct profile *profile, struct code_names *names,
                                const struct frame *frame)
{
    frame_id id = profile_add_frame(profile, frame);
    if (!profile->frames.items[id].location_count) {
        struct location locations[SOURCE_FRAMES_MAX];
        profile_name_frame(profile, id, locations,
                           code_names_look_up(names, profile, frame, locations));
    }
    return id;
}

frame_id mapped_code_name(struct mapped_code *code, size_t position, const struct frame *frame)
{
    struct code_mapping *mapping = &code->mappings.items[position];
    struct code_names none = {0};
    mapping->lacks_names = !mapping->names;
    return add_named_frame(code->reading->profile, mapping->names ? mapping->names : &none, frame);
}

frame_id mapped_code_stray_frame(struct mapped_code *code, uint64_t address, uint32_t flags)
{
    struct profile *profile = code->reading->profile;
    struct frame frame = {.kind = foreign_code_kind("", address),
                          .module = profile_add_module(profile, "[unknown]", NULL),
                          .address = address,
                          .flags = flags};
    return add_named_frame(profile, &(struct code_names){0}, &frame);
}

static void warn_of_missing_names(const struct mapped_code *code)
{
    CLEANUP(buffer_free) struct buffer list = {0};
    size_t count = 0;
    vector_for_each (mapping, &code->mappings) {
        const char *path = mapping->described.path;
        if (!mapping->lacks_names || mapping->kind != CODE_NATIVE || !*path || path[0] == '[')
            continue;
        if (count++ < NAMES_IN_WARNING)
            buffer_printf(&list, "%s%.80s", list.size ? ", " : "", base_name(path));
    }
    if (count > NAMES_IN_WARNING)
        buffer_printf(&list, " and %zu more", count - NAMES_IN_WARNING);
    if (count)
        reading_warn(code->reading,
                     "no names for %s, since nothing shows that a file here is the same; name the "
                     "program with --exe, or a folder of copies with --symfs",
                     buffer_text(&list));
}

bool mapped_code_announce(struct mapped_code *code, struct error *error)
{
    warn_of_missing_names(code);
    vector_for_each (mapping, &code->mappings) {
        struct event event = {.kind = EVENT_MAPPING,
                              .thread = code->thread,
                              .cpu = CPU_UNKNOWN,
                              .mapping = mapping->placed};
        bool is_known =
            mapping->is_open && mapping->placed.size && mapping->placed.size <= INT64_MAX;
        if (is_known && !code->reading->sink->accept(code->reading->sink, &event, error))
            return false;
    }
    return true;
}
