/* The text that describes a trace. The fields that it declares are those that writer.c writes. */
#pragma once

#include "base/map.h"
#include "formats/ctf/streams.h"
#include "profile/event.h"

#define CTF_SIGNATURE "/* CTF 1.8"
#define CTF_CLOCK "perf_clock"

enum event_class {
    CLASS_COMM,
    CLASS_FORK,
    CLASS_EXIT,
    CLASS_MMAP,
    CLASS_MMAP2,
    CLASS_LOSS,
    CLASS_ENTER,
    CLASS_LEAVE,
    CLASS_FIRST_TYPE /* the samples, by ctf_sample_class() */
};

struct ctf_contents {
    const struct profile *profile;
    const struct ctf_streams *streams;
    bool has_class[CLASS_FIRST_TYPE];
    struct map sample_classes; /* those in use, as keys */
    bool has_tracepoints;
    bool wall_clock;
    const char *as_cycles; /* the event to call "cycles", or NULL */
};

/* Counts as one more of the extras. */
enum {
    CTF_HAS_LABELS = EXTRAS_ALL + 1
};

/* A type has a class for each set of extras. */
uint32_t ctf_sample_class(type_id type, uint32_t extras);

void ctf_describe(struct buffer *text, const struct ctf_contents *contents);
