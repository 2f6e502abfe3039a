/* CTF 1.8, as perf converts it and with names added. See docs/reference/formats.md. */
#include "formats/format.h"

#include "analysis/addresses.h"
#include "analysis/caption_paths.h"
#include "base/hexadecimal.h"
#include "base/system.h"
#include "formats/ctf/lttng/layout.h"
#include "formats/ctf/metadata.h"
#include "profile/labels.h"
#include "runtimes/image.h"

#include <inttypes.h>

#define METADATA_FILE "metadata"
/* Readers take every file beside the metadata for a stream. */
#define NAMES_FILE "names/functions.map"

enum {
    /* The addresses that stand for captions. They are far from any real code, and from each other.
     */
    CAPTION_ADDRESS_BITS = 60,
    CAPTION_SPACING = 16,
    /* In the variant of a sample's class, beside its extras. */
    HAS_LABELS = EXTRAS_ALL + 1,
};

static const char loss_name[] = "perf_lost";

struct ctf_writer {
    struct event_writer base;
    const struct writing *writing;
    struct ctf_trace trace;
    struct ctf_contents contents;
    struct lttng_layout *lttng; /* or NULL */
    bool has_chosen_layout;
    struct address_book book;
    address_list addresses;
    struct caption_paths paths;
    struct buffer caption_texts;   /* as CTF strings, one after another */
    VECTOR(size_t) caption_starts; /* in `caption_texts`, and then its end */
    struct map first_threads;      /* by tid */
    bool follows_listed_mapping;

    /* perf describes at time 0 what was there before the recording. */
    VECTOR(struct event) undated;
    uint64_t latest_time;
    size_t known_properties;
    uint64_t wall_offset;
};

/* Also for the files that perf writes, but not for LTTng's, which cannot be made again. */
static bool ctf_recognize_part(const char *path, struct cursor head)
{
    if (strcmp(path, METADATA_FILE) == 0) {
        const char *start = cursor_bytes(&head, strlen(CTF_SIGNATURE));
        return start && memcmp(start, CTF_SIGNATURE, strlen(CTF_SIGNATURE)) == 0 &&
               memmem(head.bytes, head.size, CTF_CLOCK, strlen(CTF_CLOCK));
    }
    if (starts_with(path, CTF_STREAM_PREFIX) && !strchr(path, '/'))
        return !head.size || cursor_u32(&head) == CTF_MAGIC;
    return strcmp(path, NAMES_FILE) == 0;
}

static uint64_t address_of_caption(uint32_t caption)
{
    return (UINT64_C(1) << CAPTION_ADDRESS_BITS) + (uint64_t)caption * CAPTION_SPACING;
}

static path_id find_path(struct ctf_writer *writer, stack_id stack)
{
    path_id path = caption_paths_find(&writer->paths, stack);
    while (writer->caption_starts.count <= writer->paths.captions.count) {
        CLEANUP(buffer_free) struct buffer plain = {0};
        describe_caption(&plain, &writer->paths.captions.items[writer->caption_starts.count - 1]);
        ctf_add_string(&writer->caption_texts, buffer_text(&plain));
        vector_push(&writer->caption_starts, writer->caption_texts.size);
    }
    return path;
}

static void add_caption(struct buffer *bytes, const struct ctf_writer *writer, uint32_t caption)
{
    const size_t *start = &writer->caption_starts.items[caption];
    buffer_add(bytes, writer->caption_texts.bytes + start[0], start[1] - start[0]);
}

/* Merged inputs each have their own offset, so it goes into the times and not into the clock. */
static uint64_t time_of(struct ctf_writer *writer, const struct event *event)
{
    const struct profile *profile = writer->writing->profile;
    if (writer->contents.wall_clock && writer->known_properties != profile->properties.count) {
        writer->wall_offset = profile_number(profile, PROPERTY_WALL_OFFSET, 0);
        writer->known_properties = profile->properties.count;
    }
    return event->time + writer->wall_offset;
}

static struct ctf_fields *begin_event(struct ctf_writer *writer, const struct event *event,
                                      const char *name)
{
    return ctf_begin_event(&writer->trace, ctf_kind_named(name), event->cpu,
                           time_of(writer, event));
}

/* `skid` is what perf's chain has in place of the leaf. */
static void add_callchain(struct ctf_fields *fields, struct ctf_writer *writer, path_id path,
                          struct cursor skid)
{
    const struct writing *writing = writer->writing;
    address_list *addresses = &writer->addresses;
    if (writing->options->as_cycles) {
        const struct caption_path *paths = writer->paths.paths.items;
        for (addresses->count = 0; path; path = paths[path].caller)
            vector_push(addresses, address_of_caption(paths[path].caption));
    }
    bool may_lack_leaf = writing->options->as_cycles || writing->filters->hide.count ||
                         writing->filters->modules.count || !addresses->count;
    size_t skid_count = may_lack_leaf ? 0 : cursor_remaining(&skid) / sizeof(uint64_t);
    size_t first = skid_count > 0;
    ctf_sequence(fields, CTF_ADDRESS, "perf_callchain", skid_count + addresses->count - first);
    for (size_t i = 0; i < skid_count; i++)
        ctf_add_u64(fields->bytes, cursor_u64(&skid));
    if (addresses->count)
        buffer_add(fields->bytes, addresses->items + first,
                   (addresses->count - first) * sizeof(uint64_t));
}

/* From perf_id to perf_callchain. */
static void add_perf_values(struct ctf_fields *fields, struct ctf_writer *writer,
                            const struct sample *sample, path_id path)
{
    const struct sample_extras *extras = &sample->extras;
    struct cursor words = cursor_over(extras->words, extras->word_count * sizeof(uint64_t));
    ctf_number(fields, CTF_U64, "perf_id", sample->counter_id);
    if (extras->kinds & EXTRA_STREAM_ID)
        ctf_number(fields, CTF_U64, "perf_stream_id", cursor_u64(&words));
    ctf_number(fields, CTF_U64, "perf_period", sample->weight);
    if (extras->kinds & EXTRA_WEIGHT)
        ctf_number(fields, CTF_U64, "perf_weight", cursor_u64(&words));
    if (extras->kinds & EXTRA_DATA_SOURCE)
        ctf_number(fields, CTF_U64, "perf_data_src", cursor_u64(&words));
    if (extras->kinds & EXTRA_TRANSACTION)
        ctf_number(fields, CTF_U64, "perf_transaction", cursor_u64(&words));
    add_callchain(fields, writer, path, words);
}

static const char *state_name(enum thread_state state)
{
    if (state == STATE_RUNNING)
        return "running";
    return state == STATE_WAITING ? "waiting" : "runnable";
}

static void add_labels(struct ctf_fields *fields, const struct label_set *set)
{
    ctf_sequence(fields, CTF_STRING, "labels", set->count);
    label_for_each (label, set) {
        CLEANUP(buffer_free) struct buffer text = {0};
        buffer_printf(&text, "%s=", label->key);
        describe_label_value(&text, label);
        ctf_add_string(fields->bytes, buffer_text(&text));
    }
}

static void add_strays(struct buffer *bytes, const struct sample *sample)
{
    static const char start[] = UNKNOWN_MODULE_NAME "+0x";
    char *next = buffer_extend(bytes, sample->stray_count * (sizeof start + HEXADECIMAL_SIZE_MAX));
    for (const struct stray *stray = sample->strays, *end = stray + sample->stray_count;
         stray < end; stray++) {
        next = put_hexadecimal(mempcpy(next, start, strlen(start)), stray->word - stray->is_return);
        *next++ = '\0';
    }
    bytes->size = (size_t)(next - bytes->bytes);
}

static void add_stray_words(address_list *addresses, const struct sample *sample)
{
    uint64_t *next = vector_reserve(addresses, addresses->count + sample->stray_count);
    next += addresses->count;
    for (const struct stray *stray = sample->strays, *end = stray + sample->stray_count;
         stray < end; stray++) {
        *next = stray->word;
        next += *next != 0;
    }
    addresses->count = (size_t)(next - addresses->items);
}

static void add_stack(struct ctf_fields *fields, const struct ctf_writer *writer,
                      const struct sample *sample, path_id path)
{
    const struct caption_path *paths = writer->paths.paths.items;
    ctf_sequence(fields, CTF_STRING, "stack", paths[path].depth + (path ? sample->stray_count : 0));
    for (; path; path = paths[path].caller) {
        if (!paths[path].caller && sample->stray_count)
            add_strays(fields->bytes, sample);
        add_caption(fields->bytes, writer, paths[path].caption);
    }
}

static void add_sample(struct ctf_fields *fields, struct ctf_writer *writer,
                       const struct event *event, const struct ctf_form *form)
{
    const struct profile *profile = writer->writing->profile;
    const struct sample *sample = &event->sample;
    const struct event_type *type = form->type;
    const struct thread *thread = &profile->threads.items[event->thread];
    int32_t pid = process_of_thread(profile, event->thread)->pid;
    path_id path = find_path(writer, sample->stack);
    addresses_of_stack(&writer->book, profile, pid, sample->stack, &writer->addresses);
    if (sample->stray_count)
        add_stray_words(&writer->addresses, sample);
    ctf_number(fields, CTF_ADDRESS, "perf_ip",
               writer->addresses.count ? writer->addresses.items[0] : 0);
    ctf_number(fields, CTF_I32, "perf_tid", (uint32_t)thread->tid);
    ctf_number(fields, CTF_I32, "perf_pid", (uint32_t)pid);
    add_perf_values(fields, writer, sample, path);
    ctf_payload(fields, type,
                &(struct sample){.payload = form->payload, .payload_size = sample->payload_size});
    ctf_string(fields, "thread_name", thread->name);
    if (type->attributes & TYPE_WALL_TIME)
        ctf_string(fields, "thread_state", state_name(sample->state));
    add_stack(fields, writer, sample, path);
    if (event->labels)
        add_labels(fields, &profile->label_sets.items[event->labels]);
}

static struct ctf_form usual_form(const struct ctf_writer *writer, const struct sample *sample)
{
    const struct event_type *type = &writer->writing->profile->types.items[sample->type];
    return (struct ctf_form){type->name, type, sample->payload};
}

static void write_sample(struct ctf_writer *writer, const struct event *event)
{
    uint64_t time = time_of(writer, event);
    struct ctf_form form = usual_form(writer, &event->sample);
    writer->contents.has_tracepoints |= form.type->is_tracepoint;
    if (writer->lttng)
        lttng_layout_prepare(writer->lttng, event, time, &form);
    struct ctf_kind kind = {form.name, event->sample.type,
                            event->sample.extras.kinds | (event->labels ? HAS_LABELS : 0)};
    add_sample(ctf_begin_event(&writer->trace, kind, event->cpu, time), writer, event, &form);
}

/* A type without samples is declared too, which tells a viewer that it was recorded. */
static void declare_unused_types(struct ctf_writer *writer)
{
    size_t count = writer->writing->profile->types.count;
    AUTO_FREE bool *is_used = allocate(count, sizeof *is_used);
    vector_for_each (known, &writer->trace.classes)
        if (known->type != TYPE_UNKNOWN)
            is_used[known->type] = true;
    for (type_id type = 0; type < count; type++) {
        if (is_used[type])
            continue;
        struct event event = {.sample.type = type};
        struct ctf_form form = usual_form(writer, &event.sample);
        if (writer->lttng)
            lttng_layout_rename(writer->lttng, type, &form);
        CLEANUP(buffer_free) struct buffer unused = {0};
        uint32_t id = ctf_class_of(&writer->trace, (struct ctf_kind){form.name, type, 0});
        add_sample(ctf_begin_fields(&writer->trace, id, &unused), writer, &event, &form);
    }
}

static void write_call(struct ctf_writer *writer, const struct event *event)
{
    const struct profile *profile = writer->writing->profile;
    path_id path = find_path(writer, event->call.stack);
    bool is_hidden = path == find_path(writer, profile->stacks.items[event->call.stack].caller);
    if (!path || is_hidden)
        return;
    uint32_t caption = writer->paths.paths.items[path].caption;
    int32_t tid = profile->threads.items[event->thread].tid;
    /* Trace Compass would start a new stack for a thread that changes its name. */
    union map_value *first = map_insert(&writer->first_threads, (uint32_t)tid);
    first->number = first->number ? first->number : event->thread;

    writer->contents.has_calls = true;
    struct ctf_fields *fields =
        begin_event(writer, event, event->kind == EVENT_ENTER ? "func_entry" : "func_exit");
    ctf_number(fields, CTF_ADDRESS, "addr", address_of_caption(caption));
    ctf_number(fields, CTF_I32, "vtid", (uint32_t)tid);
    ctf_number(fields, CTF_I32, "vpid", (uint32_t)process_of_thread(profile, event->thread)->pid);
    ctf_string(fields, "procname", profile->threads.items[first->number].name);
    if (fields->declarations)
        ctf_declare(fields, CTF_STRING, "function");
    add_caption(fields->bytes, writer, caption);
}

static void add_loss(struct ctf_fields *fields, uint64_t count, const char *name)
{
    ctf_number(fields, CTF_U64, "count", count);
    ctf_string(fields, "event_name", name);
}

static void write_loss(struct ctf_writer *writer, const struct event *event)
{
    const struct loss *loss = &event->loss;
    const struct event_type *types = writer->writing->profile->types.items;
    const char *name = loss->type == TYPE_UNKNOWN ? "" : types[loss->type].name;
    uint64_t time = time_of(writer, event);
    /* Babeltrace gives no count for a loss in the first packet, so a loss of 0 goes before it. */
    if (ctf_streams_is_unused(&writer->trace.streams, event->cpu, time))
        add_loss(begin_event(writer, event, loss_name), 0, name);
    uint32_t id = ctf_class_of(&writer->trace, ctf_kind_named(loss_name));
    struct buffer *bytes =
        ctf_streams_add_loss(&writer->trace.streams, event->cpu, time, id, loss->count);
    add_loss(ctf_begin_fields(&writer->trace, id, bytes), loss->count, name);
}

static void write_fork_or_exit(struct ctf_writer *writer, const struct event *event)
{
    const struct profile *profile = writer->writing->profile;
    const struct process *process = process_of_thread(profile, event->thread);
    bool is_fork = event->kind == EVENT_FORK;
    struct fork parent = event->fork;
    if (!is_fork && !parent.parent_pid)
        parent = (struct fork){process->parent_pid, process->parent_pid};
    struct ctf_fields *fields = begin_event(writer, event, is_fork ? "perf_fork" : "perf_exit");
    ctf_number(fields, CTF_U32, "pid", (uint32_t)process->pid);
    ctf_number(fields, CTF_U32, "ppid", (uint32_t)parent.parent_pid);
    ctf_number(fields, CTF_U32, "tid", (uint32_t)profile->threads.items[event->thread].tid);
    ctf_number(fields, CTF_U32, "ptid", (uint32_t)parent.parent_tid);
    ctf_number(fields, CTF_U64, "time", event->time);
}

static void write_name_or_mapping(struct ctf_writer *writer, const struct event *event)
{
    const struct profile *profile = writer->writing->profile;
    const struct thread *thread = &profile->threads.items[event->thread];
    int32_t pid = process_of_thread(profile, event->thread)->pid;
    const char *mapping_name = event->kind == EVENT_PERF_MMAP ? "perf_mmap" : "perf_mmap2";
    struct ctf_fields *fields =
        begin_event(writer, event, event_has_mapping(event) ? mapping_name : "perf_comm");
    ctf_number(fields, CTF_U32, "pid", (uint32_t)pid);
    ctf_number(fields, CTF_U32, "tid", (uint32_t)thread->tid);
    if (!event_has_mapping(event)) {
        ctf_string(fields, "comm", thread->name);
        return;
    }
    const struct module *module = &profile->modules.items[event->mapping.module];
    ctf_number(fields, CTF_ADDRESS, "start", event->mapping.start);
    ctf_string(fields, "filename", module->path);
    ctf_number(fields, CTF_ADDRESS, "size", event->mapping.size);
    ctf_number(fields, CTF_ADDRESS, "file_offset", event->mapping.file_offset);
    ctf_string(fields, "build_id", module->build_id);
}

/* Anything but a sample or a call. */
static void write_side_event(struct ctf_writer *writer, const struct event *event)
{
    if (event->kind == EVENT_LOSS)
        write_loss(writer, event);
    else if (event->kind == EVENT_FORK || event->kind == EVENT_EXIT)
        write_fork_or_exit(writer, event);
    else
        write_name_or_mapping(writer, event);
}

/* They go just before the first real time, so that they come first whatever their stream. */
static void write_undated(struct ctf_writer *writer)
{
    vector_for_each (event, &writer->undated) {
        event->time = writer->latest_time - (writer->latest_time > 0);
        write_side_event(writer, event);
    }
    writer->undated.count = 0;
}

static bool wants_side_event(const struct writing *writing, const struct event *event)
{
    int32_t pid = process_of_thread(writing->profile, event->thread)->pid;
    return event->kind == EVENT_LOSS ||
           (writing->options->task_events &&
            (!writing->filters->pids.count || filters_have_pid(writing->filters, pid)));
}

/* Whether a mapping of code is the one that was just listed in perf's own words. */
static bool is_repetition(struct ctf_writer *writer, const struct event *event)
{
    bool repeats = event->kind == EVENT_MAPPING && writer->follows_listed_mapping;
    writer->follows_listed_mapping = event_has_mapping(event) && event->kind != EVENT_MAPPING;
    return repeats;
}

/* The first input decides, since a trace has only one. */
static void choose_layout(struct ctf_writer *writer)
{
    const struct writing *writing = writer->writing;
    const char *wanted = profile_property(writing->profile, PROPERTY_CTF_LAYOUT) ?: "";
    writer->has_chosen_layout = true;
    writer->contents.is_lttng = writing->options->as_lttng || strcmp(wanted, CTF_LAYOUT_LTTNG) == 0;
    if (writer->contents.is_lttng)
        writer->lttng = lttng_layout_new(writing->profile, &writer->trace);
}

static bool accept_event(struct sink *sink, const struct event *event, struct error *error)
{
    struct ctf_writer *writer = CONTAINER_OF(sink, struct ctf_writer, base.sink);
    bool is_call = event->kind == EVENT_ENTER || event->kind == EVENT_LEAVE;
    if (!address_book_follow(&writer->book, writer->writing->profile, event, error))
        return false;
    if (!writer->has_chosen_layout)
        choose_layout(writer);
    if (writer->lttng && event->kind != EVENT_SAMPLE)
        lttng_layout_follow(writer->lttng, event);
    if (is_repetition(writer, event) ||
        (event->kind != EVENT_SAMPLE && !is_call && !wants_side_event(writer->writing, event)))
        return true;
    if (event->time) {
        writer->latest_time = event->time;
        write_undated(writer);
    }
    if (event->kind == EVENT_SAMPLE)
        write_sample(writer, event);
    else if (is_call)
        write_call(writer, event);
    else if (event->time)
        write_side_event(writer, event);
    else
        vector_push(&writer->undated, *event);
    return output_folder_check(writer->writing->folder, error);
}

static void write_file(const struct ctf_writer *writer, const char *path, struct buffer *text)
{
    struct output_folder *folder = writer->writing->folder;
    output_folder_append(folder, output_folder_add(folder, path), text);
}

static void write_names(const struct ctf_writer *writer)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    for (uint32_t caption = 0; caption < writer->paths.captions.count; caption++)
        buffer_printf(&text, "%" PRIx64 " 1 %s\n", address_of_caption(caption),
                      writer->caption_texts.bytes + writer->caption_starts.items[caption]);
    write_file(writer, NAMES_FILE, &text);
}

static void warn_of_shortfalls(const struct ctf_writer *writer)
{
    const struct writing *writing = writer->writing;
    if (writing->lacks_times && !writer->latest_time)
        writing_warn(writing, "the input has no times, so every event is at time 0");
    if (writer->trace.streams.postponed_events)
        writing_warn(writing, "%" PRIu64 " events are too far out of order, and get a later time",
                     writer->trace.streams.postponed_events);
    if (writer->contents.has_tracepoints && writer->contents.has_calls)
        writing_warn(writing, "Trace Compass draws no flame chart of calls in a trace with "
                              "tracepoints; write each to its own trace with --event");
}

static bool finish(struct event_writer *base, struct error *error)
{
    struct ctf_writer *writer = CONTAINER_OF(base, struct ctf_writer, base);
    const struct writing *writing = writer->writing;
    if (writer->contents.wall_clock && !profile_property(writing->profile, PROPERTY_WALL_OFFSET))
        return fail(error, "Leave out --tod, or record with stackwell or `perf record -k mono`.",
                    "cannot write %s: the input does not relate its clock to the time of day",
                    writing->name);
    if (!writer->has_chosen_layout)
        choose_layout(writer);
    write_undated(writer);
    if (writer->lttng && !lttng_layout_finish(writer->lttng))
        writing_warn(writing,
                     "Trace Compass's views of the kernel need sched:sched_switch with its "
                     "fields and CPUs; record with --trace-compass");
    ctf_streams_flush(&writer->trace.streams);
    warn_of_shortfalls(writer);
    if (writing->options->as_cycles)
        writer->contents.as_cycles = writing->totals->type.name;
    if (writing->options->as_cycles || writer->contents.has_calls)
        write_names(writer);
    declare_unused_types(writer);
    CLEANUP(buffer_free) struct buffer metadata = {0};
    ctf_describe(&metadata, &writer->contents);
    write_file(writer, METADATA_FILE, &metadata);
    return true;
}

static void release(struct event_writer *base)
{
    struct ctf_writer *writer = CONTAINER_OF(base, struct ctf_writer, base);
    lttng_layout_free(writer->lttng);
    ctf_trace_free(&writer->trace);
    address_book_free(&writer->book);
    vector_free(&writer->addresses);
    caption_paths_free(&writer->paths);
    buffer_free(&writer->caption_texts);
    vector_free(&writer->caption_starts);
    map_free(&writer->first_threads);
    vector_free(&writer->undated);
    free(writer);
}

static struct event_writer *ctf_writer_new(const struct writing *writing)
{
    struct ctf_writer *writer = allocate(1, sizeof *writer);
    writer->base = (struct event_writer){{accept_event}, finish, release};
    writer->writing = writing;
    writer->trace.streams.folder = writing->folder;
    writer->contents = (struct ctf_contents){
        .profile = writing->profile,
        .trace = &writer->trace,
        .wall_clock = writing->options->wall_clock,
    };
    /* The addresses are those of all frames, as in perf. The names are as in any other output. */
    writer->paths = (struct caption_paths){
        .profile = writing->profile,
        .lines = writing->filters->lines,
        .hides_interpreter = !writing->filters->all_frames,
    };
    vector_push(&writer->caption_starts, 0);
    return &writer->base;
}

const struct format ctf_format = {
    .name = "ctf",
    .description = "a folder, for Trace Compass and Babeltrace",
    .file_names = {"*.ctf"},
    .omits_lines = true,
    .has_every_event = true,
    .view_flags = VIEW_ALL_FRAMES | VIEW_ALL_TASKS | VIEW_TIMELINE | VIEW_GROUPS | VIEW_LABELS,
    .needs_times = true,
    .takes_strays = true,
    .recognize_part = ctf_recognize_part,
    .new_writer = ctf_writer_new,
};
