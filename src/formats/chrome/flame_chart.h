/*
 * The slices of one row. Samples that follow one another share the slices of the callers that they
 * have in common. Zeroed and with `row` set, a chart is ready.
 */
#pragma once

#include "analysis/caption_paths.h"
#include "formats/chrome/trace_events.h"

struct open_slice {
    path_id path;
    uint64_t weight_before, samples_before;
};

struct flame_chart {
    struct row row;
    VECTOR(struct open_slice) open; /* outermost first */
    label_set_id labels;            /* of those; the outermost shows them */
    uint64_t end;                   /* of what is drawn */
    uint64_t latest_time, latest_width;
    uint64_t weight, samples; /* so far */
};

/* What all charts draw with. */
struct canvas {
    struct trace_events events;
    struct caption_paths paths;
};

/* Adds the member "labels" to the object that is open. */
void canvas_add_labels(const struct canvas *canvas, struct json *json, label_set_id labels);

void flame_chart_free(struct flame_chart *chart);

/* A weight that is not a time gets a width from the spacing of the samples. */
void flame_chart_add_sample(struct flame_chart *chart, struct canvas *canvas,
                            const struct event *event, bool weight_is_time);
/* From `time` on, the thread is in exactly these calls. */
void flame_chart_move(struct flame_chart *chart, struct canvas *canvas, path_id path,
                      uint64_t time);
void flame_chart_close(struct flame_chart *chart, struct canvas *canvas);
