/*
 * speedscope's own JSON, with one profile for each thread and event.
 *
 * The file lists one thread after another, so all samples are held until the end. When there are
 * more than a browser could load, their order is given up and only each stack's sum is held.
 */
#include "formats/speedscope/speedscope.h"

#include "analysis/caption_paths.h"
#include "base/map.h"
#include "io/json.h"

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
    struct map sums; /* positions in `runs`, once they are summed */
};

struct speedscope_writer {
    struct event_writer base;
    const struct writing *writing;
    struct caption_paths paths;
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
    uint64_t hash = seeded_mix(type, key_of_pair((uint32_t)wanted.pid, (uint32_t)wanted.tid));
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
    uint32_t position = map_position(&track->sums, key_of_pair(run.process, run.path));
    if (position == track->runs.count)
        vector_push(&track->runs, run);
    else
        track->runs.items[position].weight += run.weight;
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
                      caption_paths_find(&writer->paths, stack), weight};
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
    if (event_has_measures(event)) {
        type_id type;
        struct tally_entry entry = entry_of_event(writer->writing->profile, event, &type);
        add_weight(writer, entry.thread, type, entry.stack, entry.measures.weight);
    }
    return true;
}

static void add_frame(struct json *json, const struct profile *profile,
                      const struct caption *caption)
{
    CLEANUP(buffer_free) struct buffer name = {0};
    describe_caption(&name, caption);
    json_object(json, NULL);
    json_text(json, "name", buffer_text(&name));
    const struct function *function = &profile->functions.items[caption->function];
    const char *file = *caption->file ? caption->file : function_origin(profile, function);
    uint32_t line = caption->line ? caption->line : function->line;
    if (*file)
        json_text(json, "file", file);
    if (*caption->file && line)
        json_number(json, "line", line);
    json_end(json);
}

/* Each stack starts with its process, as in folded text. Gives each process's frame. */
static uint32_t *add_process_captions(struct speedscope_writer *writer)
{
    const struct profile *profile = writer->writing->profile;
    uint32_t *frames = allocate(profile->processes.count, sizeof *frames);
    for (size_t i = 0; i < profile->processes.count; i++) {
        const char *name = profile->processes.items[i].name;
        struct caption caption = {
            .name = *name ? name : "[unknown]", .file = "", .layer = LAYER_PROCESS};
        frames[i] = caption_intern(&writer->paths.captions, &writer->paths.caption_index, &caption);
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

static void add_stacks(struct json *json, const struct speedscope_writer *writer,
                       const struct track *track, const uint32_t *process_frames)
{
    AUTO_FREE caption_id_list captions = {0};
    json_rows(json, "samples");
    vector_for_each (run, &track->runs) {
        caption_paths_spell(&writer->paths, run->path, &captions);
        json_array(json, NULL);
        if (run->process || !run->path)
            json_number(json, NULL, process_frames[run->process]);
        vector_for_each (caption, &captions)
            json_number(json, NULL, *caption);
        json_end(json);
        stream_drain(writer->writing->stream);
    }
    json_end(json);
}

static void add_track(struct json *json, const struct speedscope_writer *writer,
                      const struct track *track, const uint32_t *process_frames)
{
    const struct profile *profile = writer->writing->profile;
    CLEANUP(buffer_free) struct buffer name = {0};
    describe_track(&name, profile, track);
    buffer_add_string(&name, writer->is_summed ? SPEEDSCOPE_UNORDERED : "");
    json_object(json, NULL);
    json_text(json, "type", "sampled");
    json_text(json, "name", buffer_text(&name));
    json_text(json, "unit", unit_of(&profile->types.items[track->type]));
    json_number(json, "startValue", 0);
    json_number(json, "endValue", track->weight);
    add_stacks(json, writer, track, process_frames);
    json_array(json, "weights");
    vector_for_each (run, &track->runs) {
        json_number(json, NULL, run->weight);
        stream_drain(writer->writing->stream);
    }
    json_end(json);
    json_end(json);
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
    if (writer->is_summed)
        writing_warn(writing, "too many samples to keep in time order, so equal stacks are added "
                              "up; --time or --thread chooses fewer");
    vector_for_each (track, &writer->tracks)
        track->is_chosen_event = track->type == writing->chosen;
    vector_sort(&writer->tracks, compare_tracks);
    AUTO_FREE uint32_t *process_frames = add_process_captions(writer);

    struct json *json = &(struct json){.out = &writing->stream->pending, .is_compact = true};
    json_object(json, NULL);
    json_text(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_text(json, "exporter", SPEEDSCOPE_EXPORTER STACKWELL_VERSION);
    json_text(json, "name", totals_title(writing->totals));
    json_number(json, "activeProfileIndex", 0);
    json_object(json, "shared");
    json_rows(json, "frames");
    vector_for_each (caption, &writer->paths.captions) {
        add_frame(json, profile, caption);
        stream_drain(writing->stream);
    }
    json_end(json);
    json_end(json);
    json_rows(json, "profiles");
    vector_for_each (track, &writer->tracks)
        add_track(json, writer, track, process_frames);
    json_end(json);
    json_finish(json);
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
    caption_paths_free(&writer->paths);
    free(writer);
}

static struct event_writer *speedscope_writer_new(const struct writing *writing)
{
    struct speedscope_writer *writer = allocate(1, sizeof *writer);
    writer->base = (struct event_writer){{accept_event}, finish, release};
    writer->writing = writing;
    writer->paths =
        (struct caption_paths){.profile = writing->profile, .lines = writing->filters->lines};
    return &writer->base;
}

const struct format speedscope_format = {
    .name = "speedscope",
    .description = "each thread in time order, for speedscope",
    .file_names = {"*.speedscope.json"},
    .omits_lines = true,
    .has_every_event = true,
    .view_flags = VIEW_GROUP_FRAMES,
    .recognize = speedscope_recognize,
    .read = speedscope_read,
    .new_writer = speedscope_writer_new,
};
