/*
 * The syntax of the list of trace events. Zeroed and with `stream` set, it is ready.
 *
 * Slices are written as a begin and an end. With a duration, a reader's rounding could make one
 * stick out of its caller. Texts are added with buffer_add_quoted(), since Perfetto would show the
 * \u003c of buffer_add_json() as it stands.
 */
#pragma once

#include "io/stream.h"

/* A row of the timeline. */
struct row {
    int32_t pid, tid;
};

struct trace_events {
    struct stream *stream;
    bool has_events;
};

/* Begins an event of phase "B", "E" or "i". Add keys, each after a comma, and then a "}". */
struct buffer *trace_events_begin(struct trace_events *events, const char *phase, struct row row,
                                  uint64_t time);
/* `key` is "process_name" or "thread_name". */
void trace_events_name(struct trace_events *events, const char *key, struct row row,
                       const char *name);
/* Ends the list, and leaves the outer object open for more keys. */
void trace_events_close(struct trace_events *events);
