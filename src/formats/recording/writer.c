/* Gathers records into chunks, and appends the chunks to the file. */
#include "formats/recording/recording.h"

#include "formats/recording/records.h"

#include <zstd.h>

enum {
    USUAL_CHUNK_SIZE = 256 * 1024,
    COMPRESSION_LEVEL = 3
};

struct recording_writer {
    struct event_writer base;
    const struct profile *profile;
    struct stream *stream;
    ZSTD_CCtx *compressor;
    size_t written[TAG_COUNT];
    struct event_context context;
    struct buffer definitions, events, compressed;
};

static struct recording_writer *writer_of(struct event_writer *base)
{
    return CONTAINER_OF(base, struct recording_writer, base);
}

/* Empties `records` into a chunk. */
static bool write_chunk(struct recording_writer *writer, enum chunk_kind kind,
                        struct buffer *records, struct error *error)
{
    size_t room = ZSTD_compressBound(records->size);
    writer->compressed.size = 0;
    void *stored = buffer_extend(&writer->compressed, room);
    size_t size = ZSTD_compressCCtx(writer->compressor, stored, room, buffer_text(records),
                                    records->size, COMPRESSION_LEVEL);
    if (ZSTD_isError(size) || max_u64(size, records->size) > MAX_CHUNK_SIZE)
        return fail(error, "Choose another format.", "cannot write %s: %s", writer->stream->name,
                    ZSTD_isError(size) ? ZSTD_getErrorName(size) : "one record is too large");
    uint32_t header[] = {kind, (uint32_t)size, (uint32_t)records->size, checksum_of(stored, size),
                         0};
    _Static_assert(sizeof header == CHUNK_HEADER_SIZE, "five little-endian words");
    header[4] = checksum_of(header, sizeof header - sizeof header[4]);
    buffer_add(&writer->stream->pending, header, sizeof header);
    buffer_add(&writer->stream->pending, stored, size);
    records->size = 0;
    return stream_flush(writer->stream, error);
}

static bool write_definitions(struct recording_writer *writer, struct error *error)
{
    for (struct buffer *records = &writer->definitions;;) {
        encode_definitions(records, USUAL_CHUNK_SIZE, writer->profile, writer->written);
        if (!records->size)
            return true;
        if (!write_chunk(writer, CHUNK_DEFINITIONS, records, error))
            return false;
    }
}

bool recording_writer_flush(struct event_writer *base, struct error *error)
{
    struct recording_writer *writer = writer_of(base);
    writer->context = (struct event_context){0};
    /* Definitions go first, so that a file cut anywhere holds all that its events refer to. */
    return write_definitions(writer, error) &&
           (!writer->events.size || write_chunk(writer, CHUNK_EVENTS, &writer->events, error)) &&
           stream_flush(writer->stream, error);
}

static bool accept_event(struct sink *sink, const struct event *event, struct error *error)
{
    struct recording_writer *writer = CONTAINER_OF(sink, struct recording_writer, base.sink);
    encode_event(&writer->events, &writer->context, event);
    return writer->events.size < USUAL_CHUNK_SIZE || recording_writer_flush(&writer->base, error);
}

static bool finish(struct event_writer *base, struct error *error)
{
    struct recording_writer *writer = writer_of(base);
    return recording_writer_flush(base, error) &&
           write_chunk(writer, CHUNK_END, &writer->events, error);
}

static void release(struct event_writer *base)
{
    struct recording_writer *writer = writer_of(base);
    ZSTD_freeCCtx(writer->compressor);
    buffer_free(&writer->definitions);
    buffer_free(&writer->events);
    buffer_free(&writer->compressed);
    free(writer);
}

struct event_writer *recording_writer_new(const struct profile *profile, struct stream *stream)
{
    struct recording_writer *writer = allocate(1, sizeof *writer);
    writer->base = (struct event_writer){{accept_event}, finish, release};
    writer->profile = profile;
    writer->stream = stream;
    writer->compressor = ZSTD_createCCtx();
    const uint16_t version[] = {RECORDING_MAJOR, RECORDING_MINOR};
    buffer_add(&stream->pending, RECORDING_MAGIC, RECORDING_MAGIC_SIZE);
    buffer_add(&stream->pending, version, sizeof version);
    return &writer->base;
}

static struct event_writer *recording_output_new(const struct writing *writing)
{
    return recording_writer_new(writing->profile, writing->stream);
}

const struct format recording_format = {
    .name = "data",
    .description = "a Stackwell recording, with every event",
    .file_names = {"*.data"},
    .is_recording = true,
    .has_code = true,
    .has_every_event = true,
    .view_flags = VIEW_ALL_FRAMES | VIEW_TIMELINE | VIEW_ARGUMENTS | VIEW_LABELS | VIEW_BLOCKS |
                  VIEW_DURATIONS | VIEW_MAY_BORROW,
    .recognize = recording_recognize,
    .read = recording_read,
    .new_writer = recording_output_new,
};
