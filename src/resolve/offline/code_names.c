#include "resolve/offline/code_names.h"

#include "base/system.h"
#include "runtimes/runtime.h"

struct code_names code_names_of(struct binary *binary)
{
    return (struct code_names){
        .binary = binary,
        .symbols = symbols_new(binary),
        .table = unwind_table_new(binary),
    };
}

void code_names_free(struct code_names *names)
{
    symbols_free(names->symbols);
    unwind_table_free(names->table);
    binary_release(names->binary);
}

uint32_t code_names_look_up(struct code_names *names, struct profile *profile,
                            const struct frame *frame, struct location locations[SOURCE_FRAMES_MAX])
{
    uint64_t start =
        names->table ? unwind_table_site(names->table, frame->address, false)->function_start : 0;
    struct source_frame sources[SOURCE_FRAMES_MAX];
    sources[0] = (struct source_frame){0};
    size_t count =
        names->symbols ? symbols_look_up(names->symbols, frame->address, start, sources) : 1;
    if (names->symbols && symbols_shortfall(names->symbols))
        profile_add_note(profile, "%s %s", base_name(names->binary->path),
                         symbols_shortfall(names->symbols));
    struct frame place = {
        .kind = frame->kind, .module = frame->module, .address = start ?: frame->address};
    for (size_t i = 0; i < count; i++)
        locations[i] = location_of_source(profile, &place, &sources[i], (struct native_context){0});
    return (uint32_t)count;
}

size_t count_false_returns(const struct binary *binary, const uint64_t *addresses, size_t count)
{
    const struct architecture *architecture = architecture_of_machine(binary->machine);
    if (!architecture)
        return 0;
    CLEANUP(elf_end_indirect) Elf *elf = elf_open(binary->descriptor);
    size_t found = 0;
    for (size_t i = 0; elf && i < count; i++) {
        struct cursor code = binary_segment_around(binary, elf, addresses[i] - 1);
        /* Not every profiler keeps the Thumb bit. */
        found += !cursor_remaining(&code) ||
                 !(architecture->follows_call(code, addresses[i]) ||
                   architecture->follows_call(code, addresses[i] | architecture->thumb_bit));
    }
    return found;
}

struct binary *open_exe(const char *path, struct error *error)
{
    static const char remedy[] = "Give --exe the program that was profiled.";
    AUTO_FREE char *whole_path = realpath(path, NULL);
    struct root *root = whole_path ? root_of_folder("/") : NULL;
    int descriptor = root ? root_open(root, whole_path) : -1;
    struct binary *binary = NULL;
    if (descriptor < 0)
        fail_errno(error, remedy, "cannot open --exe %s", path);
    else
        binary = binary_new(descriptor, whole_path, root);
    if (descriptor >= 0 && !binary)
        fail(error, remedy, "--exe %s is not an ELF file", path);
    root_release(root);
    return binary;
}
