#include "formats/ctf/streams.h"

#include "formats/ctf/fields.h"
#include "profile/event.h"

enum {
    PACKET_SIZE = 256 * 1024,
    MEMORY_LIMIT = 16 * 1024 * 1024,
    HIGHEST_CPU = 8191, /* as in the kernel */
    /* Each input that is merged starts time anew, and may need streams of its own. */
    STREAMS_PER_CPU = 64,
};

/* Readers count nanoseconds in a signed word. */
#define LATEST_TIME ((uint64_t)INT64_MAX - 1)

/* As metadata.c declares it. A stream of a CPU has that CPU's number after it. */
struct packet_head {
    uint32_t magic, stream_class;
    uint64_t begin, end;
    uint64_t content_bits, packet_bits;
    uint64_t discarded; /* in this stream so far */
};

struct ctf_stream {
    int32_t cpu;
    size_t file;
    size_t next_of_cpu;   /* a position plus one, or 0 */
    struct buffer packet; /* empty, or with room for its head */
    size_t counted_memory;
    uint64_t begin, latest, discarded;
    bool has_events;
    bool ends_packet; /* with its latest event */
};

void ctf_streams_free(struct ctf_streams *streams)
{
    vector_for_each (stream, &streams->all)
        buffer_free(&stream->packet);
    vector_free(&streams->all);
    map_free(&streams->first_of_cpu);
}

bool ctf_is_cpu(int32_t cpu)
{
    return cpu >= 0 && cpu <= HIGHEST_CPU;
}

static enum stream_class class_of(int32_t cpu)
{
    return cpu == CPU_UNKNOWN ? STREAM_WITHOUT_CPU : STREAM_OF_CPU;
}

static void open_packet(struct ctf_stream *stream)
{
    if (stream->packet.size)
        return;
    buffer_extend(&stream->packet, sizeof(struct packet_head));
    if (class_of(stream->cpu) == STREAM_OF_CPU)
        ctf_add_u32(&stream->packet, (uint32_t)stream->cpu);
    stream->begin = stream->latest;
    stream->has_events = true;
}

static void close_packet(struct ctf_streams *streams, struct ctf_stream *stream)
{
    if (!stream->packet.size)
        return;
    struct packet_head head = {
        .magic = CTF_MAGIC,
        .stream_class = class_of(stream->cpu),
        .begin = stream->begin,
        .end = stream->latest,
        .content_bits = 8 * stream->packet.size,
        .packet_bits = 8 * stream->packet.size,
        .discarded = stream->discarded,
    };
    memcpy(stream->packet.bytes, &head, sizeof head);
    output_folder_append(streams->folder, stream->file, &stream->packet);
    stream->ends_packet = false;
}

void ctf_streams_flush(struct ctf_streams *streams)
{
    vector_for_each (stream, &streams->all) {
        close_packet(streams, stream);
        buffer_free(&stream->packet);
        stream->counted_memory = 0;
    }
    streams->memory = 0;
}

static size_t add_stream(struct ctf_streams *streams, int32_t cpu, unsigned ordinal)
{
    CLEANUP(buffer_free) struct buffer name = {0};
    buffer_printf(&name, cpu == CPU_UNKNOWN ? CTF_STREAM_PREFIX "any" : CTF_STREAM_PREFIX "%d",
                  cpu);
    if (ordinal)
        buffer_printf(&name, "_%u", ordinal);
    size_t file = output_folder_add(streams->folder, buffer_text(&name));
    vector_push(&streams->all, (struct ctf_stream){.cpu = cpu, .file = file});
    streams->has_class[class_of(cpu)] = true;
    return streams->all.count;
}

/* The first stream of the CPU that has not passed `time`, or else its last. */
static struct ctf_stream *stream_for(struct ctf_streams *streams, int32_t cpu, uint64_t time)
{
    cpu = ctf_is_cpu(cpu) ? cpu : CPU_UNKNOWN;
    union map_value *first = map_insert(&streams->first_of_cpu, (uint32_t)cpu);
    if (!first->number)
        first->number = add_stream(streams, cpu, 0);
    size_t position = first->number - 1;
    for (unsigned count = 1; streams->all.items[position].latest > time && count < STREAMS_PER_CPU;
         count++) {
        if (!streams->all.items[position].next_of_cpu) {
            size_t added = add_stream(streams, cpu, count);
            streams->all.items[position].next_of_cpu = added;
        }
        position = streams->all.items[position].next_of_cpu - 1;
    }
    return &streams->all.items[position];
}

static void make_room(struct ctf_streams *streams, struct ctf_stream *stream)
{
    if (stream->packet.size >= PACKET_SIZE || stream->ends_packet)
        close_packet(streams, stream);
    streams->memory += stream->packet.capacity - stream->counted_memory;
    stream->counted_memory = stream->packet.capacity;
    if (streams->memory >= MEMORY_LIMIT)
        ctf_streams_flush(streams);
}

struct buffer *ctf_streams_add_event(struct ctf_streams *streams, int32_t cpu, uint64_t time,
                                     uint32_t event_class)
{
    time = min_u64(time, LATEST_TIME);
    struct ctf_stream *stream = stream_for(streams, cpu, time);
    make_room(streams, stream);
    streams->postponed_events += time < stream->latest;
    stream->latest = max_u64(stream->latest, time);
    open_packet(stream);
    ctf_add_u32(&stream->packet, event_class);
    ctf_add_u64(&stream->packet, stream->latest);
    return &stream->packet;
}

bool ctf_streams_is_unused(struct ctf_streams *streams, int32_t cpu, uint64_t time)
{
    return !stream_for(streams, cpu, min_u64(time, LATEST_TIME))->has_events;
}

/* Readers take a loss from the step in the count between two packets, and place it between them. */
struct buffer *ctf_streams_add_loss(struct ctf_streams *streams, int32_t cpu, uint64_t time,
                                    uint32_t event_class, uint64_t count)
{
    struct ctf_stream *stream = stream_for(streams, cpu, min_u64(time, LATEST_TIME));
    close_packet(streams, stream);
    stream->discarded += count;
    struct buffer *bytes = ctf_streams_add_event(streams, cpu, time, event_class);
    stream->ends_packet = true;
    return bytes;
}
