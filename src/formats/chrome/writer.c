/* Gives each thread and event its row. Perfetto ignores the format's own kind of sample. */
#include "formats/chrome/canvas.h"

#include "base/text.h"
#include "profile/labels.h"

/* The tracepoints of a thread share one row. */
#define ALL_TRACEPOINTS TYPE_UNKNOWN

enum {
    /* For a sample of a task, before it gets a new one. */
    LANES_TRIED = 64
};

struct track {
    type_id type;
    struct row thread_ids;
    int32_t cpu;      /* for the idle task and for unknown threads, which run on many at once */
    thread_id thread; /* with its latest name */
    const char *task; /* its name, for the event of tasks; otherwise NULL */
    size_t next_lane; /* the position of another track for that name. They form a ring. */
    struct flame_chart chart;
};

struct chrome_writer {
    struct event_writer base;
    const struct writing *writing;
    struct canvas canvas;
    VECTOR(struct track) tracks;
    struct hash_index track_index;
    struct map used_tids;
    struct map lanes; /* the position of the latest track, plus one, by thread and labels */
};

/* A thread's first track takes its tid, and its others get ids that no thread has. */
static struct track *add_track(struct chrome_writer *writer, struct track track)
{
    struct row row = track.thread_ids;
    if (row.tid <= 0 || track.task || map_insert(&writer->used_tids, (uint32_t)row.tid)->number++)
        row.tid = FIRST_SPARE_ID + 1 + (int32_t)writer->tracks.count;
    if (row.pid < 0)
        row.pid = track.thread_ids.tid >= 0 ? track.thread_ids.tid : row.tid;
    track.chart.row = row;
    vector_push(&writer->tracks, track);
    return vector_last(&writer->tracks);
}

static struct track *track_of(struct chrome_writer *writer, type_id type, const struct event *event)
{
    thread_id thread = event->thread;
    const struct profile *profile = writer->writing->profile;
    struct row ids = {process_of_thread(profile, thread)->pid, profile->threads.items[thread].tid};
    int32_t cpu = ids.tid > 0 ? CPU_UNKNOWN : event->cpu;
    uint64_t hash = seeded_mix(key_of_pair(type, (uint32_t)cpu),
                               key_of_pair((uint32_t)ids.pid, (uint32_t)ids.tid));
    hash_index_for_each (probe, &writer->track_index, hash) {
        struct track *known = &writer->tracks.items[probe.row];
        if (known->type == type && known->cpu == cpu && known->thread_ids.pid == ids.pid &&
            known->thread_ids.tid == ids.tid) {
            known->thread = thread;
            return known;
        }
    }
    hash_index_add(&writer->track_index, hash, (uint32_t)writer->tracks.count);
    return add_track(writer,
                     (struct track){.type = type, .thread_ids = ids, .cpu = cpu, .thread = thread});
}

/* A thread's tasks live at the same time, and several can have one name. Each needs a free row. */
static struct track *lane_of(struct chrome_writer *writer, const struct event *event)
{
    const struct profile *profile = writer->writing->profile;
    union map_value *latest = map_insert(&writer->lanes, key_of_pair(event->thread, event->labels));
    /* A change is dated between two looks, but reported at the second. */
    uint64_t free_by = event->time - min_u64(event->time, event->sample.weight) +
                       profile->types.items[event->sample.type].period;
    size_t position = latest->number - 1;
    for (int i = 0; latest->number && i < LANES_TRIED; i++) {
        if (writer->tracks.items[position].chart.end <= free_by) {
            latest->number = position + 1;
            return &writer->tracks.items[position];
        }
        position = writer->tracks.items[position].next_lane;
    }
    const struct label_set *set = &profile->label_sets.items[event->labels];
    struct track lane = {.type = event->sample.type,
                         .thread_ids = {process_of_thread(profile, event->thread)->pid,
                                        profile->threads.items[event->thread].tid},
                         .cpu = CPU_UNKNOWN,
                         .thread = event->thread,
                         .task = set->count ? set->labels->value : "",
                         .next_lane = writer->tracks.count};
    if (latest->number) {
        struct track *before = &writer->tracks.items[latest->number - 1];
        lane.next_lane = before->next_lane;
        before->next_lane = writer->tracks.count;
    }
    latest->number = writer->tracks.count + 1;
    return add_track(writer, lane);
}

static void add_sample(struct chrome_writer *writer, const struct event *event)
{
    const struct event_type *type = &writer->writing->profile->types.items[event->sample.type];
    struct track *track =
        strcmp(type->name, TYPE_NAME_TASKS) == 0
            ? lane_of(writer, event)
            : track_of(writer, type->is_tracepoint ? ALL_TRACEPOINTS : event->sample.type, event);
    if (type->is_tracepoint) {
        add_tracepoint_mark(&writer->canvas, track->chart.row, event);
        cpu_rows_follow(&writer->canvas, event);
    } else {
        flame_chart_add_sample(&track->chart, &writer->canvas, event,
                               strcmp(type->unit, UNIT_NANOSECONDS) == 0);
    }
}

static void add_call(struct chrome_writer *writer, const struct event *event)
{
    const struct profile *profile = writer->writing->profile;
    stack_id stack = event->call.stack;
    if (event->kind == EVENT_LEAVE)
        stack = profile->stacks.items[stack].caller;
    struct track *track = track_of(writer, event->call.type, event);
    flame_chart_move(&track->chart, &writer->canvas,
                     caption_paths_find(&writer->canvas.paths, stack), event->time);
}

static void add_loss(struct chrome_writer *writer, const struct event *event)
{
    struct json *json = trace_events_begin(&writer->canvas, "i", (struct row){0}, event->time);
    json_text(json, "s", "g");
    json_text(json, "cat", "loss");
    json_text(json, "name", "lost samples");
    json_object(json, "args");
    json_number(json, "count", event->loss.count);
    json_end(json);
    json_end(json);
}

static bool accept_event(struct sink *sink, const struct event *event, struct error *error)
{
    (void)error;
    struct chrome_writer *writer = CONTAINER_OF(sink, struct chrome_writer, base.sink);
    if (event->kind == EVENT_SAMPLE)
        add_sample(writer, event);
    else if (event->kind == EVENT_ENTER || event->kind == EVENT_LEAVE)
        add_call(writer, event);
    else if (event->kind == EVENT_LOSS)
        add_loss(writer, event);
    return true;
}

static void name_track(struct chrome_writer *writer, const struct track *track, bool with_event)
{
    const struct profile *profile = writer->writing->profile;
    const char *thread_name = profile->threads.items[track->thread].name;
    const char *event_name =
        track->type == ALL_TRACEPOINTS ? "tracepoints" : profile->types.items[track->type].name;
    CLEANUP(buffer_free) struct buffer name = {0};
    if (track->task)
        buffer_printf(&name, "%s in ", track->task);
    buffer_add_string(&name, thread_name);
    if (track->cpu != CPU_UNKNOWN)
        buffer_printf(&name, " on CPU %d", track->cpu);
    else if (track->chart.row.tid != track->thread_ids.tid && track->thread_ids.tid >= 0)
        buffer_printf(&name, " %d", track->thread_ids.tid);
    if (with_event)
        buffer_printf(&name, " (%s)", event_name);
    trace_events_name(&writer->canvas, "thread_name", track->chart.row, buffer_text(&name));
}

static void finish_tracks(struct chrome_writer *writer)
{
    const struct profile *profile = writer->writing->profile;
    CLEANUP(map_free) struct map processes = {0}; /* the latest row of each pid */
    bool has_several_events = false;
    vector_for_each (track, &writer->tracks)
        has_several_events |= track->type != writer->tracks.items->type;
    vector_for_each (track, &writer->tracks) {
        flame_chart_close(&track->chart, &writer->canvas);
        name_track(writer, track, has_several_events);
        union map_value *latest = map_insert(&processes, (uint32_t)track->chart.row.pid);
        latest->number = max_u64(latest->number, profile->threads.items[track->thread].process);
    }
    map_for_each (entry, &processes)
        trace_events_name(&writer->canvas, "process_name",
                          (struct row){(int32_t)entry->key, (int32_t)entry->key},
                          profile->processes.items[entry->value.number].name);
}

static void add_facts(struct json *json, const struct totals *totals)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    describe_amount(&text, totals);
    buffer_add_string(&text, "; ");
    describe_trust(&text, totals);
    buffer_add_byte(&text, '.');
    CLEANUP(remark_list_free) remark_list remarks = totals_remarks(totals);
    vector_for_each (remark, &remarks)
        buffer_printf(&text, " %s", *remark);
    json_text(json, "displayTimeUnit", "ms");
    json_object(json, "otherData");
    json_text(json, "version", "stackwell " STACKWELL_VERSION);
    json_text(json, "command", profile_property(totals->profile, PROPERTY_COMMAND) ?: "");
    json_text(json, "summary", buffer_text(&text));
    json_end(json);
}

static bool finish(struct event_writer *base, struct error *error)
{
    (void)error;
    struct chrome_writer *writer = CONTAINER_OF(base, struct chrome_writer, base);
    const struct writing *writing = writer->writing;
    if (writing->lacks_times)
        writing_warn(writing, "the input has no times, so the samples only follow one another");
    finish_tracks(writer);
    struct json *json = &writer->canvas.json;
    json_end(json);
    json_break_lines(json);
    add_facts(json, writing->totals);
    json_finish(json);
    return true;
}

static void release(struct event_writer *base)
{
    struct chrome_writer *writer = CONTAINER_OF(base, struct chrome_writer, base);
    vector_for_each (track, &writer->tracks)
        vector_free(&track->chart.open);
    vector_free(&writer->tracks);
    hash_index_free(&writer->track_index);
    map_free(&writer->used_tids);
    map_free(&writer->lanes);
    canvas_free(&writer->canvas);
    free(writer);
}

static struct event_writer *chrome_writer_new(const struct writing *writing)
{
    struct chrome_writer *writer = allocate(1, sizeof *writer);
    writer->base = (struct event_writer){{accept_event}, finish, release};
    writer->writing = writing;
    writer->canvas = (struct canvas){
        .stream = writing->stream,
        /* Perfetto would show the \u003c of buffer_add_json() as it stands. */
        .json = {.out = &writing->stream->pending, .is_compact = true, .quote = buffer_add_quoted},
        .paths = {.profile = writing->profile, .lines = writing->filters->lines},
    };
    json_object(&writer->canvas.json, NULL);
    json_rows(&writer->canvas.json, "traceEvents");
    return &writer->base;
}

const struct format chrome_format = {
    .name = "chrome",
    .description = "a timeline, for Perfetto",
    .file_names = {"*.trace.json"},
    .omits_lines = true,
    .has_every_event = true,
    .view_flags = VIEW_TIMELINE | VIEW_GROUP_FRAMES | VIEW_LABELS,
    .needs_times = true,
    .new_writer = chrome_writer_new,
};
