/* The text that describes a trace. */
#pragma once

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
    CLASS_FIRST_TYPE /* the samples: a type has a class for each set of extras */
};

struct ctf_contents {
    const struct profile *profile;
    const struct ctf_streams *streams;
    VECTOR(struct buffer) classes; /* the declarations of their fields, by id */
    bool has_tracepoints;
    bool wall_clock;
    const char *as_cycles; /* the event to call "cycles", or NULL */
};

/* Counts as one more of the extras. */
enum {
    CTF_HAS_LABELS = EXTRAS_ALL + 1,
    CLASSES_PER_TYPE = 2 * CTF_HAS_LABELS
};

static inline bool ctf_has_class(const struct ctf_contents *contents, uint32_t id)
{
    return id < contents->classes.count && contents->classes.items[id].size;
}

void ctf_describe(struct buffer *text, const struct ctf_contents *contents);
