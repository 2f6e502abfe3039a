#include "formats/perf_data/translator.h"

#include "base/text.h"

enum {
    FILES_SHOWN = 3,
    NAME_CHARACTERS_SHOWN = 32,
};

struct missing_file {
    const struct module *module;
    size_t frame_count;
};

typedef VECTOR(struct missing_file) missing_files;

static int compare_by_use(const void *a, const void *b)
{
    const struct missing_file *first = a;
    const struct missing_file *second = b;
    int order = compare_u64(second->frame_count, first->frame_count);
    return order ? order : compare_u64((uintptr_t)first->module, (uintptr_t)second->module);
}

/* Those with the most frames come first. */
static missing_files find_missing_files(const struct profile *profile)
{
    missing_files files = {0};
    vector_for_each (module, &profile->modules)
        vector_push(&files, (struct missing_file){module, 0});
    vector_for_each (frame, &profile->frames)
        if (frame->module < files.count)
            files.items[frame->module].frame_count +=
                files.items[frame->module].module->variant == VARIANT_UNREADABLE;
    vector_sort(&files, compare_by_use);
    while (files.count && !vector_last(&files)->frame_count)
        files.count--;
    return files;
}

static void describe_files(struct buffer *text, const missing_files *files)
{
    bool has_build_ids = false;
    vector_for_each (file, files) {
        size_t position = (size_t)(file - files->items);
        const char *name = file->module->name;
        if (position < FILES_SHOWN)
            buffer_printf(text, "%s%.*s", position ? ", " : "",
                          (int)text_prefix_size(name, NAME_CHARACTERS_SHOWN), name);
        has_build_ids |= file->module->build_id[0] != '\0';
    }
    if (files->count > FILES_SHOWN)
        buffer_printf(text, " and %zu more", files->count - FILES_SHOWN);
    buffer_add_string(text, has_build_ids
                                ? " (no file here has the recorded build id: give --symfs FOLDER, "
                                  "or unpack the result of `perf archive` in ~/.debug)"
                                : " (no build id was recorded, and no file here is provably the "
                                  "same: give --symfs FOLDER, or record with --buildid-mmap)");
}

/* One warning for the kernel and all the files that had frames but gave no names. */
static void warn_of_missing_names(struct reading *reading, enum kernel_fault kernel)
{
    static const char *const kernel_faults[] = {
        [KERNEL_NOT_IDENTIFIED] = "the kernel (the recording does not identify it: give --kallsyms "
                                  "with /proc/kallsyms of the machine that recorded)",
        [KERNEL_NOT_FOUND] = "the kernel (no symbols here have its build id: give --kallsyms with "
                             "/proc/kallsyms of the machine that recorded, copied by root)",
        [KERNEL_LISTING_UNFIT] = "the kernel (the --kallsyms file is another kernel's, or hides "
                                 "its addresses: copy it as root on the machine that recorded)",
        [KERNEL_MODULE_MOVED] = "some kernel modules (they were at other addresses: give "
                                "--kallsyms with /proc/kallsyms of the boot that was recorded)",
    };
    CLEANUP(buffer_free) struct buffer text = {0};
    missing_files files = find_missing_files(reading->profile);
    if (files.count)
        describe_files(&text, &files);
    vector_free(&files);
    if (kernel != KERNEL_SOUND)
        buffer_printf(&text, "%s%s", text.size ? ", nor for " : "", kernel_faults[kernel]);
    if (text.size)
        reading_warn(reading, "no names for %s", buffer_text(&text));
}

static bool has_gap(const struct profile *profile, enum gap gap)
{
    vector_for_each (function, &profile->functions)
        if (function->gap == gap)
            return true;
    return false;
}

static bool has_caller_outside_code(const struct profile *profile)
{
    vector_for_each (frame, &profile->frames)
        if ((frame->flags & FRAME_RETURN) &&
            strcmp(profile->modules.items[frame->module].path, UNKNOWN_MODULE_NAME) == 0)
            return true;
    return false;
}

static void note(struct profile *profile, const char *text)
{
    profile_add_property(profile, PROPERTY_NOTE, text);
}

void tell_of_shortfalls(const struct translator *translator)
{
    struct profile *profile = translator->reading->profile;
    const struct metadata *metadata = translator->metadata;
    warn_of_missing_names(translator->reading, translator->kernel.fault);
    file_finder_note_doubts(translator->files, profile);
    bool has_samples = false;
    bool has_callers = false;
    bool lacks_user_callers = false;
    bool lacks_kernel_callers = false;
    vector_for_each (event, &metadata->events.events) {
        const struct perf_event_attr *attributes = &(*event)->attributes;
        if (!(*event)->has_samples)
            continue;
        has_samples |= attributes->type != PERF_TYPE_TRACEPOINT;
        has_callers |= attributes->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
        lacks_user_callers |=
            attributes->exclude_callchain_user && !attributes->exclude_user &&
            !(attributes->sample_type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_BRANCH_STACK));
        lacks_kernel_callers |= attributes->exclude_callchain_kernel && !attributes->exclude_kernel;
    }
    if (lacks_user_callers)
        note(profile, "It was recorded with --kernel-callchains, so user code has no callers, nor "
                      "the time of its system calls.");
    if (lacks_kernel_callers)
        note(profile, "It was recorded with --user-callchains, so of the kernel only the sampled "
                      "function is known.");
    if (metadata->was_throttled)
        note(profile, "The kernel throttled the sampling, so the totals are too low. Use a lower "
                      "rate (perf record -F).");
    if (metadata->lacks_mappings)
        note(profile, "perf did not read all mappings of a running process, so some code has no "
                      "names. Raise `perf record --proc-map-timeout`.");
    if (has_samples && !has_callers)
        note(profile, "The samples have no callers; `perf record --call-graph dwarf` takes them.");
    if (translator->has_met_strays || has_caller_outside_code(profile))
        note(profile, "Some call chains lead outside all code, as they do without frame pointers; "
                      "`perf record --call-graph dwarf` needs none.");
    if (has_gap(profile, GAP_STACK_CUT))
        note(profile, "perf copies more of each stack with `--call-graph dwarf,65528`.");
    if (has_gap(profile, GAP_NOT_UNWOUND))
        note(profile, "Only the stack copies of x86-64 and ARM are unwound, so the samples have no "
                      "callers in user code.");
    if (metadata->has_hardware_trace)
        note(profile,
             "The hardware trace is not decoded; `perf inject --itrace` makes samples of it.");
}
