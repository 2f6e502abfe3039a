/* Turns each event into a CTF event, with the fields that metadata.c declares. */
#include "formats/ctf/ctf.h"

#include "analysis/addresses.h"
#include "analysis/caption_paths.h"
#include "base/system.h"
#include "formats/ctf/fields.h"
#include "formats/ctf/metadata.h"
#include "formats/ctf/values.h"
#include "profile/labels.h"

#include <inttypes.h>

#define METADATA_FILE "metadata"
/* Readers take every file beside the metadata for a stream. */
#define NAMES_FILE "names/functions.map"

enum {
    /* The addresses that stand for captions. They are far from any real code, and from each other.
     */
    CAPTION_ADDRESS_BITS = 60,
    CAPTION_SPACING = 16,
};

struct ctf_writer {
    struct event_writer base;
    const struct writing *writing;
    struct ctf_streams streams;
    struct ctf_contents contents;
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

bool ctf_recognize_part(const char *path, struct cursor head)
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

static struct buffer *begin_event(struct ctf_writer *writer, const struct event *event,
                                  uint32_t event_class)
{
    if (event_class < CLASS_FIRST_TYPE)
        writer->contents.has_class[event_class] = true;
    return ctf_streams_add_event(&writer->streams, event->cpu, time_of(writer, event), event_class);
}

/* `skid` is what perf's chain has in place of the leaf. */
static void add_callchain(struct buffer *bytes, struct ctf_writer *writer, path_id path,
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
    ctf_add_u32(bytes, (uint32_t)(skid_count + addresses->count - first));
    for (size_t i = 0; i < skid_count; i++)
        ctf_add_u64(bytes, cursor_u64(&skid));
    for (size_t i = first; i < addresses->count; i++)
        ctf_add_u64(bytes, addresses->items[i]);
}

/* From perf_id to perf_callchain. */
static void add_perf_values(struct buffer *bytes, struct ctf_writer *writer,
                            const struct sample *sample, path_id path)
{
    const struct sample_extras *extras = &sample->extras;
    struct cursor words = cursor_over(extras->words, extras->word_count * sizeof(uint64_t));
    ctf_add_u64(bytes, sample->counter_id);
    if (extras->kinds & EXTRA_STREAM_ID)
        ctf_add_u64(bytes, cursor_u64(&words));
    ctf_add_u64(bytes, sample->weight);
    for (uint32_t kind = EXTRA_WEIGHT; kind & EXTRAS_ALL; kind <<= 1)
        if (extras->kinds & kind)
            ctf_add_u64(bytes, cursor_u64(&words));
    add_callchain(bytes, writer, path, words);
}

static const char *state_name(enum thread_state state)
{
    if (state == STATE_RUNNING)
        return "running";
    return state == STATE_WAITING ? "waiting" : "runnable";
}

static void add_labels(struct buffer *bytes, const struct label_set *set)
{
    ctf_add_u32(bytes, (uint32_t)set->count);
    label_for_each (label, set) {
        CLEANUP(buffer_free) struct buffer text = {0};
        buffer_printf(&text, "%s=", label->key);
        describe_label_value(&text, label);
        ctf_add_string(bytes, buffer_text(&text));
    }
}

static void write_sample(struct ctf_writer *writer, const struct event *event)
{
    const struct profile *profile = writer->writing->profile;
    const struct sample *sample = &event->sample;
    const struct event_type *type = &profile->types.items[sample->type];
    const struct thread *thread = &profile->threads.items[event->thread];
    int32_t pid = process_of_thread(profile, event->thread)->pid;
    path_id path = find_path(writer, sample->stack);
    addresses_of_stack(&writer->book, profile, pid, sample->stack, &writer->addresses);
    writer->contents.has_tracepoints |= type->is_tracepoint;

    uint32_t class_id =
        ctf_sample_class(sample->type, sample->extras.kinds | (event->labels ? CTF_HAS_LABELS : 0));
    map_insert(&writer->contents.sample_classes, class_id);
    struct buffer *bytes = begin_event(writer, event, class_id);
    ctf_add_u64(bytes, writer->addresses.count ? writer->addresses.items[0] : 0);
    ctf_add_u32(bytes, (uint32_t)thread->tid);
    ctf_add_u32(bytes, (uint32_t)pid);
    add_perf_values(bytes, writer, sample, path);
    ctf_add_payload(bytes, type, sample);
    ctf_add_string(bytes, thread->name);
    if (type->attributes & TYPE_WALL_TIME)
        ctf_add_string(bytes, state_name(sample->state));
    const struct caption_path *paths = writer->paths.paths.items;
    ctf_add_u32(bytes, paths[path].depth);
    for (; path; path = paths[path].caller)
        add_caption(bytes, writer, paths[path].caption);
    if (event->labels)
        add_labels(bytes, &profile->label_sets.items[event->labels]);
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

    struct buffer *bytes =
        begin_event(writer, event, event->kind == EVENT_ENTER ? CLASS_ENTER : CLASS_LEAVE);
    ctf_add_u64(bytes, address_of_caption(caption));
    ctf_add_u32(bytes, (uint32_t)tid);
    ctf_add_u32(bytes, (uint32_t)process_of_thread(profile, event->thread)->pid);
    ctf_add_string(bytes, profile->threads.items[first->number].name);
    add_caption(bytes, writer, caption);
}

static void write_loss(struct ctf_writer *writer, const struct event *event)
{
    const struct loss *loss = &event->loss;
    const struct event_type *types = writer->writing->profile->types.items;
    const char *name = loss->type == TYPE_UNKNOWN ? "" : types[loss->type].name;
    uint64_t time = time_of(writer, event);
    /* Babeltrace gives no count for a loss in the first packet, so a loss of 0 goes before it. */
    if (ctf_streams_is_unused(&writer->streams, event->cpu, time)) {
        struct buffer *opening = begin_event(writer, event, CLASS_LOSS);
        ctf_add_u64(opening, 0);
        ctf_add_string(opening, name);
    }
    writer->contents.has_class[CLASS_LOSS] = true;
    struct buffer *bytes =
        ctf_streams_add_loss(&writer->streams, event->cpu, time, CLASS_LOSS, loss->count);
    ctf_add_u64(bytes, loss->count);
    ctf_add_string(bytes, name);
}

static void write_fork_or_exit(struct ctf_writer *writer, const struct event *event)
{
    const struct profile *profile = writer->writing->profile;
    const struct process *process = process_of_thread(profile, event->thread);
    bool is_fork = event->kind == EVENT_FORK;
    struct fork parent = event->fork;
    if (!is_fork && !parent.parent_pid)
        parent = (struct fork){process->parent_pid, process->parent_pid};
    struct buffer *bytes = begin_event(writer, event, is_fork ? CLASS_FORK : CLASS_EXIT);
    ctf_add_u32(bytes, (uint32_t)process->pid);
    ctf_add_u32(bytes, (uint32_t)parent.parent_pid);
    ctf_add_u32(bytes, (uint32_t)profile->threads.items[event->thread].tid);
    ctf_add_u32(bytes, (uint32_t)parent.parent_tid);
    ctf_add_u64(bytes, event->time);
}

static void write_name_or_mapping(struct ctf_writer *writer, const struct event *event)
{
    const struct profile *profile = writer->writing->profile;
    const struct thread *thread = &profile->threads.items[event->thread];
    int32_t pid = process_of_thread(profile, event->thread)->pid;
    enum event_class mapping_class = event->kind == EVENT_PERF_MMAP ? CLASS_MMAP : CLASS_MMAP2;
    struct buffer *bytes =
        begin_event(writer, event, event_has_mapping(event) ? mapping_class : CLASS_COMM);
    ctf_add_u32(bytes, (uint32_t)pid);
    ctf_add_u32(bytes, (uint32_t)thread->tid);
    if (!event_has_mapping(event)) {
        ctf_add_string(bytes, thread->name);
        return;
    }
    const struct module *module = &profile->modules.items[event->mapping.module];
    ctf_add_u64(bytes, event->mapping.start);
    ctf_add_string(bytes, module->path);
    ctf_add_u64(bytes, event->mapping.size);
    ctf_add_u64(bytes, event->mapping.file_offset);
    ctf_add_string(bytes, module->build_id);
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

static bool accept_event(struct sink *sink, const struct event *event, struct error *error)
{
    struct ctf_writer *writer = CONTAINER_OF(sink, struct ctf_writer, base.sink);
    bool is_call = event->kind == EVENT_ENTER || event->kind == EVENT_LEAVE;
    if (!address_book_follow(&writer->book, writer->writing->profile, event, error))
        return false;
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

static void write_file(const struct ctf_writer *writer, const char *path, const struct buffer *text)
{
    struct output_folder *folder = writer->writing->folder;
    output_folder_append(folder, output_folder_add(folder, path), text->bytes, text->size);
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
    if (writer->streams.postponed_events)
        writing_warn(writing, "%" PRIu64 " events are too far out of order, and get a later time",
                     writer->streams.postponed_events);
    if (writer->contents.has_tracepoints && writer->contents.has_class[CLASS_ENTER])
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
    write_undated(writer);
    ctf_streams_flush(&writer->streams);
    warn_of_shortfalls(writer);
    if (writing->options->as_cycles)
        writer->contents.as_cycles = writing->totals->type.name;
    if (writing->options->as_cycles || writer->contents.has_class[CLASS_ENTER])
        write_names(writer);
    CLEANUP(buffer_free) struct buffer metadata = {0};
    ctf_describe(&metadata, &writer->contents);
    write_file(writer, METADATA_FILE, &metadata);
    return true;
}

static void release(struct event_writer *base)
{
    struct ctf_writer *writer = CONTAINER_OF(base, struct ctf_writer, base);
    ctf_streams_free(&writer->streams);
    address_book_free(&writer->book);
    vector_free(&writer->addresses);
    caption_paths_free(&writer->paths);
    buffer_free(&writer->caption_texts);
    vector_free(&writer->caption_starts);
    map_free(&writer->first_threads);
    map_free(&writer->contents.sample_classes);
    vector_free(&writer->undated);
    free(writer);
}

struct event_writer *ctf_writer_new(const struct writing *writing)
{
    struct ctf_writer *writer = allocate(1, sizeof *writer);
    writer->base = (struct event_writer){{accept_event}, finish, release};
    writer->writing = writing;
    writer->streams.folder = writing->folder;
    writer->contents = (struct ctf_contents){
        .profile = writing->profile,
        .streams = &writer->streams,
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
