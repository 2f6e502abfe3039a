/*
 * The file lists one thread after another, so all samples are held until the end. When there are
 * more than a browser could load, their order is given up and only each stack's sum is held.
 */
#include "formats/speedscope/speedscope.h"

#include "analysis/label_paths.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"

#include <inttypes.h>

enum {
    ORDERED_RUNS_MAX = 1000000
};

/* Samples of one thread that follow one another and read the same. */
struct run {
    process_id process;
    path_id path;
    uint64_t weight;
};

struct track {
    type_id type;
    int32_t pid, tid;
    thread_id thread; /* with its latest name */
    uint64_t weight;
    bool is_chosen_event;
    VECTOR(struct run) runs;
    struct map sums; /* positions in `runs` plus one, once they are summed */
};

struct speedscope_writer {
    struct event_writer base;
    const struct writing *writing;
    struct label_paths paths;
    VECTOR(struct track) tracks;
    struct hash_index track_index;
    size_t run_count;
    bool is_summed;
};

static struct track *track_of(struct speedscope_writer *writer, type_id type, thread_id thread)
{
    const struct profile *profile = writer->writing->profile;
    struct track wanted = {.type = type,
                           .pid = process_of_thread(profile, thread)->pid,
                           .tid = profile->threads.items[thread].tid};
    uint64_t hash = hash_mix(type, key_of_pair((uint32_t)wanted.pid, (uint32_t)wanted.tid));
    hash_index_for_each (probe, &writer->track_index, hash) {
        struct track *known = &writer->tracks.items[probe.row];
        if (known->type == type && known->pid == wanted.pid && known->tid == wanted.tid)
            return known;
    }
    hash_index_add(&writer->track_index, hash, (uint32_t)writer->tracks.count);
    vector_push(&writer->tracks, wanted);
    return vector_last(&writer->tracks);
}

static void add_to_sums(struct track *track, struct run run)
{
    union map_value *known = map_insert(&track->sums, key_of_pair(run.process, run.path));
    if (known->number) {
        track->runs.items[known->number - 1].weight += run.weight;
    } else {
        vector_push(&track->runs, run);
        known->number = track->runs.count;
    }
}

static void give_up_order(struct speedscope_writer *writer)
{
    vector_for_each (track, &writer->tracks) {
        size_t count = track->runs.count;
        AUTO_FREE struct run *ordered = TAKE(track->runs.items);
        vector_free(&track->runs);
        for (size_t i = 0; i < count; i++)
            add_to_sums(track, ordered[i]);
    }
    writer->is_summed = true;
}

static void add_weight(struct speedscope_writer *writer, thread_id thread, type_id type,
                       stack_id stack, uint64_t weight)
{
    if (!weight)
        return;
    struct track *track = track_of(writer, type, thread);
    struct run run = {writer->writing->profile->threads.items[thread].process,
                      label_paths_find(&writer->paths, stack), weight};
    struct run *last = track->runs.count ? vector_last(&track->runs) : NULL;
    track->thread = thread;
    track->weight += weight;
    if (writer->is_summed) {
        add_to_sums(track, run);
    } else if (last && last->path == run.path && last->process == run.process) {
        last->weight += weight;
    } else {
        vector_push(&track->runs, run);
        if (++writer->run_count > ORDERED_RUNS_MAX)
            give_up_order(writer);
    }
}

static bool accept_event(struct sink *sink, const struct event *event, struct error *error)
{
    (void)error;
    struct speedscope_writer *writer = CONTAINER_OF(sink, struct speedscope_writer, base.sink);
    thread_id thread = event->thread;
    if (event->kind == EVENT_SAMPLE)
        add_weight(writer, thread, event->sample.type, event->sample.stack, event->sample.weight);
    else if (event->kind == EVENT_SUM)
        add_weight(writer, thread, event->sum.type, event->sum.stack, event->sum.weight);
    else if (event->kind == EVENT_CALL_SUM)
        add_weight(writer, thread, event->call_sum.type, event->call_sum.stack,
                   event->call_sum.self);
    return true;
}

static void add_frame(struct buffer *out, const struct profile *profile, const struct label *label)
{
    CLEANUP(buffer_free) struct buffer name = {0};
    describe_label(&name, label);
    buffer_add_string(out, "{\"name\":");
    buffer_add_json(out, buffer_text(&name));
    const struct function *function = &profile->functions.items[label->function];
    const char *file = *label->file ? label->file : function_origin(profile, function);
    uint32_t line = label->line ? label->line : function->line;
    if (*file) {
        buffer_add_string(out, ",\"file\":");
        buffer_add_json(out, file);
    }
    if (*label->file && line)
        buffer_printf(out, ",\"line\":%u", line);
    buffer_add_byte(out, '}');
}

/* Each stack starts with its process, as in folded text. Gives each process's frame. */
static uint32_t *add_process_labels(struct speedscope_writer *writer)
{
    const struct profile *profile = writer->writing->profile;
    uint32_t *frames = allocate(profile->processes.count, sizeof *frames);
    for (size_t i = 0; i < profile->processes.count; i++) {
        const char *name = profile->processes.items[i].name;
        struct label label = {
            .name = *name ? name : "[unknown]", .file = "", .layer = LAYER_PROCESS};
        frames[i] = label_intern(&writer->paths.labels, &writer->paths.label_index, &label);
    }
    return frames;
}

static void describe_track(struct buffer *text, const struct profile *profile,
                           const struct track *track)
{
    const char *name = profile->threads.items[track->thread].name;
    if (track->tid >= 0 && track->pid >= 0 && track->tid != track->pid)
        buffer_printf(text, "%s (pid %d, tid %d): ", name, track->pid, track->tid);
    else if (track->tid >= 0 || track->pid >= 0)
        buffer_printf(text, "%s (%s %d): ", name, track->pid >= 0 ? "pid" : "tid",
                      track->pid >= 0 ? track->pid : track->tid);
    buffer_add_string(text, profile->types.items[track->type].name);
}

static const char *unit_of(const struct event_type *type)
{
    static const char *const known[] = {"nanoseconds", "microseconds", "milliseconds", "seconds",
                                        "bytes"};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(type->unit, known[i]) == 0)
            return known[i];
    return "none";
}

static void write_stacks(const struct speedscope_writer *writer, const struct track *track,
                         const uint32_t *process_frames)
{
    struct stream *stream = writer->writing->stream;
    label_id_list labels = {0};
    vector_for_each (run, &track->runs) {
        label_paths_spell(&writer->paths, run->path, &labels);
        buffer_add_string(&stream->pending, run == track->runs.items ? "\n[" : ",\n[");
        bool has_root = run->process || !run->path;
        if (has_root)
            buffer_printf(&stream->pending, "%u", process_frames[run->process]);
        for (size_t i = 0; i < labels.count; i++)
            buffer_printf(&stream->pending, i || has_root ? ",%u" : "%u", labels.items[i]);
        buffer_add_byte(&stream->pending, ']');
        stream_drain(stream);
    }
    vector_free(&labels);
}

static void write_track(const struct speedscope_writer *writer, const struct track *track,
                        const uint32_t *process_frames)
{
    const struct profile *profile = writer->writing->profile;
    struct buffer *out = &writer->writing->stream->pending;
    CLEANUP(buffer_free) struct buffer name = {0};
    describe_track(&name, profile, track);
    buffer_add_string(&name, writer->is_summed ? " (not in time order)" : "");
    buffer_add_string(out, "{\"type\":\"sampled\",\"name\":");
    buffer_add_json(out, buffer_text(&name));
    buffer_printf(out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRIu64 ",\"samples\":[",
                  unit_of(&profile->types.items[track->type]), track->weight);
    write_stacks(writer, track, process_frames);
    buffer_add_string(out, "],\n\"weights\":[");
    vector_for_each (run, &track->runs) {
        buffer_printf(out, "%s%" PRIu64, run == track->runs.items ? "" : ",", run->weight);
        stream_drain(writer->writing->stream);
    }
    buffer_add_string(out, "]}");
}

/* speedscope opens the first: the busiest thread of the chosen event. */
static int compare_tracks(const void *left, const void *right)
{
    const struct track *a = left;
    const struct track *b = right;
    int order = b->is_chosen_event - a->is_chosen_event;
    order = order ? order : compare_u64(a->type, b->type);
    order = order ? order : compare_u64(b->weight, a->weight);
    return order ? order : compare_u64(a->thread, b->thread);
}

static bool finish(struct event_writer *base, struct error *error)
{
    (void)error;
    struct speedscope_writer *writer = CONTAINER_OF(base, struct speedscope_writer, base);
    const struct writing *writing = writer->writing;
    const struct profile *profile = writing->profile;
    struct buffer *out = &writing->stream->pending;
    if (writer->is_summed)
        writing_warn(writing, "too many samples to keep in time order, so equal stacks are added "
                              "up; --time or --thread chooses fewer");
    vector_for_each (track, &writer->tracks)
        track->is_chosen_event =
            strcmp(profile->types.items[track->type].name, writing->totals->type.name) == 0;
    vector_sort(&writer->tracks, compare_tracks);
    AUTO_FREE uint32_t *process_frames = add_process_labels(writer);

    buffer_add_string(out, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
                           "\"exporter\":\"stackwell@" STACKWELL_VERSION "\",\"name\":");
    buffer_add_json(out, totals_title(writing->totals));
    buffer_add_string(out, ",\"activeProfileIndex\":0,\n\"shared\":{\"frames\":[\n");
    vector_for_each (label, &writer->paths.labels) {
        buffer_add_string(out, label == writer->paths.labels.items ? "" : ",\n");
        add_frame(out, profile, label);
        stream_drain(writing->stream);
    }
    buffer_add_string(out, "]},\n\"profiles\":[\n");
    vector_for_each (track, &writer->tracks) {
        buffer_add_string(out, track == writer->tracks.items ? "" : ",\n");
        write_track(writer, track, process_frames);
    }
    buffer_add_string(out, "]}\n");
    return true;
}

static void release(struct event_writer *base)
{
    struct speedscope_writer *writer = CONTAINER_OF(base, struct speedscope_writer, base);
    vector_for_each (track, &writer->tracks) {
        vector_free(&track->runs);
        map_free(&track->sums);
    }
    vector_free(&writer->tracks);
    hash_index_free(&writer->track_index);
    label_paths_free(&writer->paths);
    free(writer);
}

struct event_writer *speedscope_writer_new(const struct writing *writing)
{
    struct speedscope_writer *writer = allocate(1, sizeof *writer);
    writer->base = (struct event_writer){{accept_event}, finish, release};
    writer->writing = writing;
    writer->paths =
        (struct label_paths){.profile = writing->profile, .lines = writing->filters->lines};
    return &writer->base;
}
