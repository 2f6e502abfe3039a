/* A trace that is being written: its streams, and the classes of the events in them so far. */
#pragma once

#include "formats/ctf/fields.h"
#include "formats/ctf/streams.h"

/* Events with one name and the same fields. Its id is its position. */
struct ctf_class {
    char *name;
    type_id type; /* of its samples, or TYPE_UNKNOWN */
    struct buffer declarations;
};

/* What tells classes apart. */
struct ctf_kind {
    const char *name; /* the same address for the same name, for as long as the trace lasts */
    type_id type;
    uint32_t variant; /* which of the optional fields it has */
};

/* Zeroed and with the folder of its streams set, it is ready. */
struct ctf_trace {
    struct ctf_streams streams;
    VECTOR(struct ctf_class) classes;
    struct map class_ids;        /* by the hash of a kind */
    struct ctf_kind latest_kind; /* that was asked for */
    uint32_t latest_class;
    struct ctf_fields fields;
};

void ctf_trace_free(struct ctf_trace *trace);

/* The kind of an event that is no sample. `name` is a constant. */
static inline struct ctf_kind ctf_kind_named(const char *name)
{
    return (struct ctf_kind){name, TYPE_UNKNOWN, 0};
}

/* Adds the class if it is new. Then the next fields of that class declare it. */
uint32_t ctf_class_of(struct ctf_trace *trace, struct ctf_kind kind);
/* The fields go to `bytes`. The result holds until the next call. */
struct ctf_fields *ctf_begin_fields(struct ctf_trace *trace, uint32_t class_id,
                                    struct buffer *bytes);
struct ctf_fields *ctf_begin_event(struct ctf_trace *trace, struct ctf_kind kind, int32_t cpu,
                                   uint64_t time);
