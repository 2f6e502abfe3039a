/*
 * Writes the kernel's tracepoints as LTTng would. Trace Compass chooses a layout of events by the
 * name of the tracer, and that for perf has no processes, named system calls or packets.
 */
#pragma once

#include "formats/ctf/trace.h"

/* Its value is "lttng" in a recording that was made for this layout. */
#define PROPERTY_CTF_LAYOUT "ctf_layout"
#define CTF_LAYOUT_LTTNG "lttng"
/* "8:0 sda", for each disk. */
#define PROPERTY_DISK "disk"

struct lttng_layout;

/* Borrows both. */
struct lttng_layout *lttng_layout_new(const struct profile *profile, struct ctf_trace *trace);
void lttng_layout_free(struct lttng_layout *layout);

/* How to write a sample. It holds until the next call. */
struct ctf_form {
    const char *name;
    const struct event_type *type;
    const void *payload;
};

/* For each event that is no sample. */
void lttng_layout_follow(struct lttng_layout *layout, const struct event *event);
/* Writes the events that have to go before a sample, and changes its form if LTTng has another. */
void lttng_layout_prepare(struct lttng_layout *layout, const struct event *event, uint64_t time,
                          struct ctf_form *form);
/* The same for a type that has had no sample. */
void lttng_layout_rename(struct lttng_layout *layout, type_id type, struct ctf_form *form);
/* Describes the threads and disks. False if no switch has come, so that the views stay empty. */
bool lttng_layout_finish(struct lttng_layout *layout);
