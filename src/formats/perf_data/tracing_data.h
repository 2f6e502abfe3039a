/* The formats of the tracepoints that were recorded. A zeroed set is empty. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"
#include "perf/tracepoint_format.h"

struct recorded_format {
    const char *system;
    const char *name; /* "SYSTEM:NAME" */
    struct cursor text;
    struct tracepoint_machine machine;
};

struct tracing_data {
    struct map formats; /* of struct recorded_format, by the kernel's number */
    struct arena arena;
};

void tracing_data_free(struct tracing_data *data);

/* Copies what it needs. */
bool tracing_data_parse(struct tracing_data *data, struct cursor bytes, struct error *error);
