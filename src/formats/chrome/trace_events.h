/*
 * The syntax of the list of trace events.
 *
 * Slices are written as a begin and an end. With a duration, a reader's rounding could make one
 * stick out of its caller.
 */
#pragma once

#include "io/json.h"
#include "io/stream.h"

/* A row of the timeline. */
struct row {
    int32_t pid, tid;
};

struct trace_events {
    struct stream *stream;
    struct json json;
};

/* Opens the outer object and its list of events. */
struct trace_events trace_events_open(struct stream *stream);
/* Opens an event of phase "B", "E" or "i". Add its other keys, and then call json_end(). */
struct json *trace_events_begin(struct trace_events *events, const char *phase, struct row row,
                                uint64_t time);
/* `key` is "process_name" or "thread_name". */
void trace_events_name(struct trace_events *events, const char *key, struct row row,
                       const char *name);
