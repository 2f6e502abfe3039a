/*
 * What the rows of the timeline are drawn with. Slices are written as a begin and an end. With a
 * duration, a reader's rounding could make one stick out of its caller.
 */
#pragma once

#include "analysis/caption_paths.h"
#include "base/map.h"
#include "formats/format.h"
#include "io/json.h"

/* Above the kernel's highest pid, for rows that are not a thread's own. */
#define FIRST_SPARE_ID (1 << 22)

struct row {
    int32_t pid, tid;
};

struct canvas {
    struct stream *stream;
    struct json json; /* inside the list of events */
    struct caption_paths paths;
    struct map turns; /* what runs on each CPU */

    /* A trace has millions of events, but few rows and captions. So these members are kept as text.
     */
    struct row latest_row;
    struct buffer row_text;
    VECTOR(struct buffer) caption_texts; /* empty until they are needed */
};

void canvas_free(struct canvas *canvas);

/* Opens an event of phase "B", "E" or "i". Add its other keys, and then call json_end(). */
struct json *trace_events_begin(struct canvas *canvas, const char *phase, struct row row,
                                uint64_t time);
/* Adds the members "cat" and "name". The empty path stands for a sample without frames. */
void trace_events_add_caption(struct canvas *canvas, path_id path);
/* `key` is "process_name" or "thread_name". */
void trace_events_name(struct canvas *canvas, const char *key, struct row row, const char *name);
/* Adds the member "labels" to the object that is open. */
void canvas_add_labels(const struct canvas *canvas, struct json *json, label_set_id labels);

/* A mark with the tracepoint's fields. */
void add_tracepoint_mark(struct canvas *canvas, struct row row, const struct event *event);
/* Draws a row for each CPU. Does nothing for a sample that is not a sched_switch. */
void cpu_rows_follow(struct canvas *canvas, const struct event *event);

struct open_slice {
    path_id path;
    uint64_t weight_before, samples_before;
};

/*
 * The slices of one row. Samples that follow one another share the slices of the callers that they
 * have in common. Zeroed and with `row` set, a chart is ready.
 */
struct flame_chart {
    struct row row;
    VECTOR(struct open_slice) open; /* outermost first */
    label_set_id labels;            /* of those; the outermost shows them */
    uint64_t end;                   /* of what is drawn */
    uint64_t latest_time, latest_width;
    uint64_t weight, samples; /* so far */
};

/* A weight that is not a time gets a width from the spacing of the samples. */
void flame_chart_add_sample(struct flame_chart *chart, struct canvas *canvas,
                            const struct event *event, bool weight_is_time);
/* From `time` on, the thread is in exactly these calls. */
void flame_chart_move(struct flame_chart *chart, struct canvas *canvas, path_id path,
                      uint64_t time);
void flame_chart_close(struct flame_chart *chart, struct canvas *canvas);
