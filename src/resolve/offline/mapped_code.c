#include "resolve/offline/mapped_code.h"

#include "base/system.h"
#include "resolve/images.h"
#include "resolve/offline/foreign_code.h"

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
    file_finder_free(code->finder);
}

size_t mapped_code_add(struct mapped_code *code, const struct memory_mapping *mapping)
{
    struct string_pool *strings = code->profile->strings;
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
static bool fits_code(const struct binary *binary, const struct memory_mapping *described)
{
    const struct code_mapping *mapping = CONTAINER_OF(described, struct code_mapping, described);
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

static bool use_exe(struct mapped_code *code, const char *path, struct error *error)
{
    static const char remedy[] = "Give --exe the very build that was profiled, or leave it out.";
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
    return *mapping->build_id || fits_code(code->exe, mapping) ||
           fail(error, remedy,
                "--exe %s is not %s: its code does not fit the addresses in the profile", path,
                mapping->path);
}

bool mapped_code_find_files(struct mapped_code *code, int input, const char *exe, const char *symfs,
                            struct error *error)
{
    provenance_read_dates(&code->provenance, input);
    code->finder = file_finder_new(&code->provenance, symfs, error);
    return code->finder && use_exe(code, exe, error);
}

static struct binary *find_binary(const struct mapped_code *code,
                                  const struct memory_mapping *described)
{
    const struct memory_mapping *of_exe = &code->mappings.items[code->exe_position].described;
    if (code->exe && described->path == of_exe->path && described->build_id == of_exe->build_id)
        return binary_retain(code->exe);
    return file_finder_open(code->finder, described, fits_code);
}

static void open_mapping(struct mapped_code *code, struct code_mapping *mapping)
{
    const struct memory_mapping *described = &mapping->described;
    struct profile *profile = code->profile;
    mapping->is_open = true;
    mapping->placed = (struct mapping){
        .start = described->start,
        .size = described->size,
        .file_offset = described->file_offset,
        .module_address = mapping->kind == CODE_NATIVE ? described->file_offset : described->start,
    };
    struct binary *binary = mapping->kind == CODE_NATIVE ? find_binary(code, described) : NULL;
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
    return add_named_frame(code->profile, mapping->names ? mapping->names : &none, frame);
}

frame_id mapped_code_stray_frame(struct mapped_code *code, uint64_t address, uint32_t flags)
{
    struct profile *profile = code->profile;
    struct frame frame = {.kind = foreign_code_kind("", address),
                          .module = profile_add_module(profile, "[unknown]", NULL),
                          .address = address,
                          .flags = flags};
    return add_named_frame(profile, &(struct code_names){0}, &frame);
}

char *mapped_code_warning(const struct mapped_code *code)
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
    if (!count)
        return NULL;
    return format_string(
        "no names for %s, since nothing shows that a file here is the same; name the "
        "program with --exe, or a folder of copies with --symfs",
        buffer_text(&list));
}

bool mapped_code_announce(struct mapped_code *code, struct sink *sink, struct error *error)
{
    vector_for_each (mapping, &code->mappings) {
        struct event event = {.kind = EVENT_MAPPING,
                              .thread = code->thread,
                              .cpu = CPU_UNKNOWN,
                              .mapping = mapping->placed};
        bool is_known =
            mapping->is_open && mapping->placed.size && mapping->placed.size <= INT64_MAX;
        if (is_known && !sink->accept(sink, &event, error))
            return false;
    }
    return true;
}
