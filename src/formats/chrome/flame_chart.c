#include "formats/chrome/canvas.h"

#include "base/system.h"
#include "profile/labels.h"

#define FIRST_WIDTH (MILLISECOND / 4)

void canvas_add_labels(const struct canvas *canvas, struct json *json, label_set_id labels)
{
    const struct label_set *set = &canvas->paths.profile->label_sets.items[labels];
    CLEANUP(buffer_free) struct buffer values = {0};
    json_object(json, "labels");
    label_for_each (label, set) {
        describe_label_value(&values, label);
        if (label + 1 < set->labels + set->count && label[1].key == label->key) {
            buffer_add_byte(&values, ',');
        } else {
            json_text(json, label->key, buffer_text(&values));
            values.size = 0;
        }
    }
    json_end(json);
}

static void end_slices(struct flame_chart *chart, struct canvas *canvas, size_t kept)
{
    for (; chart->open.count > kept; chart->open.count--) {
        const struct open_slice *slice = vector_last(&chart->open);
        struct json *json = trace_events_begin(canvas, "E", chart->row, chart->end);
        if (chart->samples > slice->samples_before) {
            json_object(json, "args");
            json_number(json, "samples", chart->samples - slice->samples_before);
            json_number(json, "weight", chart->weight - slice->weight_before);
            json_end(json);
        }
        json_end(json);
    }
}

static void begin_slice(struct flame_chart *chart, struct canvas *canvas, struct open_slice *slice)
{
    slice->weight_before = chart->weight;
    slice->samples_before = chart->samples;
    struct json *json = trace_events_begin(canvas, "B", chart->row, chart->end);
    trace_events_add_caption(canvas, slice->path);
    if (chart->labels && slice == chart->open.items) {
        json_object(json, "args");
        canvas_add_labels(canvas, json, chart->labels);
        json_end(json);
    }
    json_end(json);
}

/* At the chart's end, closes and opens slices until they spell the path. */
static void open_path(struct flame_chart *chart, struct canvas *canvas, path_id path, size_t depth)
{
    const struct caption_path *paths = canvas->paths.paths.items;
    size_t shared = depth;
    for (path_id id = path; shared; id = paths[id].caller, shared--)
        if (shared <= chart->open.count && chart->open.items[shared - 1].path == id)
            break;
    end_slices(chart, canvas, shared);
    vector_resize(&chart->open, depth);
    for (size_t i = depth; i-- > shared; path = paths[path].caller)
        chart->open.items[i].path = path;
    for (size_t i = shared; i < depth; i++)
        begin_slice(chart, canvas, &chart->open.items[i]);
}

/* The time since the thread's last sample, unless the thread seems to have slept in between. */
static uint64_t estimate_width(const struct flame_chart *chart, uint64_t time)
{
    if (!chart->latest_width || time < chart->latest_time)
        return FIRST_WIDTH;
    uint64_t limit = max_u64(2 * chart->latest_width, FIRST_WIDTH);
    return max_u64(min_u64(time - chart->latest_time, limit), 1);
}

/*
 * A sample stands for the time that leads up to it. It keeps its exact width, and is moved to touch
 * the one before if they overlap, or if the space between them is too small to have been measured.
 * What a runtime has reported is moved only if it overlaps.
 */
void flame_chart_add_sample(struct flame_chart *chart, struct canvas *canvas,
                            const struct event *event, bool weight_is_time)
{
    uint64_t width = weight_is_time ? event->sample.weight : estimate_width(chart, event->time);
    uint64_t start = event->time - min_u64(event->time, width);
    bool starts_anew = event->time + width < chart->latest_time; /* as a merged input may */
    bool is_exact =
        canvas->paths.profile->types.items[event->sample.type].attributes & TYPE_REPORTED;
    if (starts_anew || start >= chart->end + (is_exact ? 0 : width) || !chart->open.count) {
        flame_chart_close(chart, canvas);
        chart->end = start;
    }
    /* The GIL changes hands within calls, which it must not cut into pieces. */
    const struct label_set *set = &canvas->paths.profile->label_sets.items[event->labels];
    label_set_id labels =
        set->count == 1 && strcmp(set->labels->key, LABEL_GIL) == 0 ? 0 : event->labels;
    if (labels != chart->labels)
        end_slices(chart, canvas, 0);
    chart->labels = labels;
    path_id path = caption_paths_find(&canvas->paths, event->sample.stack);
    open_path(chart, canvas, path, max_u64(canvas->paths.paths.items[path].depth, 1));
    chart->end += width;
    chart->latest_time = event->time;
    chart->latest_width = width;
    chart->weight += event->sample.weight;
    chart->samples++;
}

void flame_chart_move(struct flame_chart *chart, struct canvas *canvas, path_id path, uint64_t time)
{
    if (time < chart->end)
        flame_chart_close(chart, canvas);
    chart->end = time;
    open_path(chart, canvas, path, canvas->paths.paths.items[path].depth);
}

void flame_chart_close(struct flame_chart *chart, struct canvas *canvas)
{
    end_slices(chart, canvas, 0);
}
