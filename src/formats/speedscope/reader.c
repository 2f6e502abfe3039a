#include "formats/speedscope/speedscope.h"

#include "base/system.h"
#include "formats/speedscope/document.h"
#include "io/line_reader.h"
#include "profile/wait.h"
#include "resolve/offline/foreign_code.h"
#include "resolve/offline/reserved_names.h"
#include "resolve/offline/units.h"
#include "runtimes/runtime.h"
#include "symbols/names.h"

#include <inttypes.h>
#include <math.h>

/* What a path has become. In our own files the first frame may be the process. */
struct found_path {
    stack_id stack;
    const char *process;
};

struct reader {
    struct reading *reading;
    struct document document;
    VECTOR(frame_id) frames;
    VECTOR(struct found_path) paths;
    struct unit plain_unit; /* for weights that have none */
    double owed;
};

static void reader_free(struct reader *reader)
{
    document_free(&reader->document);
    vector_free(&reader->frames);
    vector_free(&reader->paths);
}

/* Our names end as describe_caption() ends them, and native code may have its module for a file. */
static uint32_t restore_own(struct profile *profile, const struct listed_frame *listed, char *name,
                            struct function *function)
{
    AUTO_FREE char *with_line = format_string(" (%s:%u)", base_name(listed->file), listed->line);
    AUTO_FREE char *without = format_string(" (%s)", base_name(listed->file));
    if (cut_suffix(name, with_line))
        return listed->line;
    function->line = listed->line;
    if (cut_suffix(name, without))
        function->kind = CODE_PYTHON;
    if (function->kind == CODE_NATIVE && !listed->line) {
        function->kind = foreign_code_kind(listed->file, 0);
        function->module = profile_add_module(profile, listed->file, NULL);
        function->file = NULL;
    }
    return 0;
}

/* py-spy and Austin give the line that was running. With a column, it is that of the definition. */
static frame_id make_frame(struct reader *reader, const struct listed_frame *listed)
{
    struct profile *profile = reader->reading->profile;
    AUTO_FREE char *name = copy_string(listed->name);
    AUTO_FREE char *variant = listed->column ? format_string(":%u", listed->column) : NULL;
    struct function function = {
        .kind = source_file_kind(listed->file), .file = listed->file, .variant = variant};
    uint32_t line = listed->column ? 0 : listed->line;
    if (reader->document.is_ours)
        line = restore_own(profile, listed, name, &function);
    else if (listed->column)
        function.line = listed->line;
    function.name = name_bounded(profile->strings, *name ? name : "[unknown]");
    recognize_synthetic(&function);
    return frame_at_line(profile, profile_add_function(profile, &function), NULL, line);
}

static bool find_paths(struct reader *reader, struct error *error)
{
    struct profile *profile = reader->reading->profile;
    const struct document *document = &reader->document;
    vector_resize(&reader->frames, document->frames.count);
    vector_resize(&reader->paths, document->paths.count);
    for (size_t i = 1; i < document->paths.count; i++) {
        struct listed_path path = document->paths.items[i];
        if (path.frame >= document->frames.count)
            return fail(error, SPEEDSCOPE_DAMAGED,
                        "a stack has frame %" PRIu32 ", and the file lists only %zu", path.frame,
                        document->frames.count);
        const struct listed_frame *listed = &document->frames.items[path.frame];
        struct found_path *found = &reader->paths.items[i];
        *found = reader->paths.items[path.parent];
        if (document->is_ours && !path.parent && !*listed->file && listed->name[0] != '[') {
            found->process = listed->name;
            continue;
        }
        frame_id *frame = &reader->frames.items[path.frame];
        *frame = *frame ?: make_frame(reader, listed);
        found->stack = profile_add_stack(profile, found->stack, *frame);
    }
    return true;
}

static bool has_no_unit(const struct listed_profile *listed)
{
    return strcmp(unit_named(listed->unit).name, UNIT_COUNT) == 0;
}

static struct unit choose_plain_unit(const struct document *document)
{
    bool has_fractions = false;
    double largest = 0;
    vector_for_each (listed, &document->profiles) {
        for (size_t i = has_no_unit(listed) ? listed->first_sum : SIZE_MAX; i < listed->end_sum;
             i++) {
            double weight = (double)document->sums.items[i].weight;
            has_fractions |= weight != floor(weight);
            largest = fmax(largest, weight);
        }
    }
    return has_fractions ? unit_for_fractions(largest) : unit_named(UNIT_COUNT);
}

/* "main (pid 7, tid 8): cpu-clock", or the event alone. */
static const char *split_own_name(char *name, struct process *process, struct thread *thread)
{
    cut_suffix(name, SPEEDSCOPE_UNORDERED);
    char *ids = strstr(name, " (pid ") ?: strstr(name, " (tid ");
    char *end = ids ? strstr(ids, "): ") : NULL;
    if (!end)
        return name;
    *ids = *end = '\0';
    const char *tid = strstr(ids + 1, "tid ");
    process->pid = ids[2] == 'p' ? (int32_t)strtol(ids + strlen(" (pid "), NULL, 10) : -1;
    thread->tid = tid ? (int32_t)strtol(tid + strlen("tid "), NULL, 10) : process->pid;
    thread->name = name;
    return end + strlen("): ");
}

/* The profiles of a file are threads, but austin2speedscope writes one for each measure of each. */
static const char *split_name(const char *name, struct unit unit, struct thread *thread)
{
    static const struct property measures[] = {
        {"CPU time profile for ", "cpu"},
        {"Wall time profile for ", "wall"},
        {"Memory allocation profile for ", "memory"},
        {"Memory deallocation profile for ", "memory-decrease"},
    };
    thread->name = name;
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        if (starts_with(name, measures[i].key)) {
            thread->name += strlen(measures[i].key);
            return measures[i].value;
        }
    }
    return strcmp(unit.name, UNIT_NANOSECONDS) == 0 ? "time"
           : strcmp(unit.name, UNIT_BYTES) == 0     ? "memory"
                                                    : "samples";
}

static bool pass_on_profile(struct reader *reader, const struct listed_profile *listed,
                            struct error *error)
{
    struct profile *profile = reader->reading->profile;
    struct unit unit = has_no_unit(listed) ? reader->plain_unit : unit_named(listed->unit);
    AUTO_FREE char *name = copy_string(listed->name);
    struct process process = {.pid = -1, .parent_pid = -1};
    struct thread thread = {.tid = -1};
    bool is_ours = reader->document.is_ours;
    struct event_type type = {.name = is_ours ? split_own_name(name, &process, &thread)
                                              : split_name(name, unit, &thread),
                              .unit = unit.name};
    type.attributes = attributes_by_own_name(&type);
    bool counts_samples = type.attributes & TYPE_UNNAMED && strcmp(unit.name, UNIT_COUNT) == 0;
    struct event event = {EVENT_SUM, .cpu = CPU_UNKNOWN,
                          .sum.type = profile_add_type(profile, &type)};
    for (size_t i = listed->first_sum; i < listed->end_sum; i++) {
        const struct path_sum *sum = &reader->document.sums.items[i];
        process.name = reader->paths.items[sum->path].process;
        thread.process = profile_add_process(profile, &process);
        event.thread = profile_add_thread(profile, &thread);
        event.sum.stack = reader->paths.items[sum->path].stack;
        event.sum.state = wait_state(wait_of_sample(profile, event.sum.stack, STATE_RUNNING));
        if (!round_weight(&reader->owed, sum->weight * unit.scale, &event.sum.weight))
            return fail(error, SPEEDSCOPE_DAMAGED, "a stack weighs more than 64 bits can hold");
        /* We write one entry for a run of equal samples. */
        event.sum.samples = counts_samples ? event.sum.weight : is_ours ? 0 : sum->samples;
        if (!reader->reading->sink->accept(reader->reading->sink, &event, error))
            return false;
    }
    return true;
}

bool speedscope_read(struct reading *reading, struct error *error)
{
    CLEANUP(reader_free) struct reader reader = {.reading = reading};
    if (!document_read(&reader.document, reading->input, error) || !find_paths(&reader, error))
        return false;
    reader.plain_unit = choose_plain_unit(&reader.document);
    vector_for_each (listed, &reader.document.profiles)
        if (!pass_on_profile(&reader, listed, error))
            return false;
    return true;
}
