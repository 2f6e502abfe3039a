/*
 * The stream files of a trace: it cuts them into packets, counts losses in them, and keeps time
 * from running backwards in any. Zeroed and with `folder` set, it is ready.
 */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/vector.h"
#include "io/output_folder.h"

#define CTF_MAGIC 0xc1fc1fc1
#define CTF_STREAM_PREFIX "perf_stream_"

/* Events whose CPU is unknown go into a stream that names none. */
enum stream_class {
    STREAM_OF_CPU,
    STREAM_WITHOUT_CPU,
    STREAM_CLASS_COUNT
};

struct ctf_streams {
    struct output_folder *folder;
    VECTOR(struct ctf_stream) all;
    struct map first_of_cpu; /* positions in `all`, plus one */
    bool has_class[STREAM_CLASS_COUNT];
    size_t memory;             /* about what all the streams hold */
    uint64_t postponed_events; /* too far out of order to keep their time */
};

/* Whether an event with this CPU goes into a stream that names it. */
bool ctf_is_cpu(int32_t cpu);

void ctf_streams_free(struct ctf_streams *streams);

/* Starts an event. Append its fields to the result before the next call. */
struct buffer *ctf_streams_add_event(struct ctf_streams *streams, int32_t cpu, uint64_t time,
                                     uint32_t event_class);
/*
 * The same for an event that reports a loss, which is also counted in the stream. It must be an
 * event, because Trace Compass stops reading at a packet that has none.
 */
struct buffer *ctf_streams_add_loss(struct ctf_streams *streams, int32_t cpu, uint64_t time,
                                    uint32_t event_class, uint64_t count);
/* Whether an event would be the first of its stream. */
bool ctf_streams_is_unused(struct ctf_streams *streams, int32_t cpu, uint64_t time);
void ctf_streams_flush(struct ctf_streams *streams);
