/*
 * Walks the chunks of a recording twice: first for the definitions, then for the events. That way
 * a name which was recorded after its samples is there when they are delivered.
 */
#include "formats/recording/recording.h"

#include "formats/recording/records.h"
#include "resolve/offline/late_names.h"

#include <inttypes.h>
#include <zstd.h>

struct chunk {
    uint64_t offset; /* of its header */
    uint32_t kind, stored_size, size, checksum;
};

struct reader {
    struct reading *reading;
    int descriptor;
    uint64_t file_size; /* when we began: the file may still be growing */
    struct decoder decoder;
    ZSTD_DCtx *decompressor;
    struct expansion expansion;
    struct buffer stored, records;
    VECTOR(struct chunk) event_chunks;
};

static void reader_free(struct reader *reader)
{
    decoder_free(&reader->decoder);
    ZSTD_freeDCtx(reader->decompressor);
    buffer_free(&reader->stored);
    buffer_free(&reader->records);
    vector_free(&reader->event_chunks);
}

bool recording_recognize(struct cursor head)
{
    size_t size = min_u64(head.size, RECORDING_MAGIC_SIZE);
    return size >= 2 && memcmp(head.bytes, RECORDING_MAGIC, size) == 0;
}

static bool fail_damaged(struct error *error, const struct chunk *chunk, const char *fault)
{
    fail(error, NULL, "the recording is damaged in the chunk at offset %" PRIu64 ": %s",
         chunk->offset, fault);
    return fail_remedy(error,
                       "Copy it again, or keep the part before the damage: "
                       "head -c %" PRIu64 " FILE > part.data",
                       chunk->offset);
}

static bool check_version(struct reader *reader, struct error *error)
{
    if (reader->file_size < FILE_HEADER_SIZE)
        return fail(error, "Copy it again, or record again.",
                    "the recording is cut short at offset %" PRIu64 ", inside its header",
                    reader->file_size);
    struct cursor version = {0};
    if (!read_at(reader->descriptor, RECORDING_MAGIC_SIZE, 4, &reader->stored, &version, error))
        return false;
    unsigned major = cursor_u16(&version);
    unsigned minor = cursor_u16(&version);
    reader->decoder.goes_by_names = minor < 2;
    return major == RECORDING_MAJOR ||
           fail(error, "Open it with a newer Stackwell.",
                "the recording has format version %u.%u (offset %d), and this Stackwell reads %d.x",
                major, minor, RECORDING_MAGIC_SIZE, RECORDING_MAJOR);
}

static uint64_t end_of(const struct chunk *chunk)
{
    return chunk->offset + CHUNK_HEADER_SIZE + chunk->stored_size;
}

/* Fills in the chunk at `chunk->offset`. The header's own checksum tells damage from a cut. */
static bool read_chunk_header(struct reader *reader, struct chunk *chunk, struct error *error)
{
    struct cursor header = {0};
    if (!read_at(reader->descriptor, chunk->offset, CHUNK_HEADER_SIZE, &reader->stored, &header,
                 error))
        return false;
    chunk->kind = cursor_u32(&header);
    chunk->stored_size = cursor_u32(&header);
    chunk->size = cursor_u32(&header);
    chunk->checksum = cursor_u32(&header);
    uint32_t expected = checksum_of(header.bytes, header.position);
    if (cursor_u32(&header) != expected)
        return fail_damaged(error, chunk, "its header fails the checksum");
    return max_u64(chunk->stored_size, chunk->size) <= MAX_CHUNK_SIZE ||
           fail_damaged(error, chunk, "it is too large");
}

static bool load_chunk(struct reader *reader, const struct chunk *chunk, struct cursor *records,
                       struct error *error)
{
    struct cursor stored = {0};
    if (!read_at(reader->descriptor, chunk->offset + CHUNK_HEADER_SIZE, chunk->stored_size,
                 &reader->stored, &stored, error))
        return false;
    if (checksum_of(stored.bytes, stored.size) != chunk->checksum)
        return fail_damaged(error, chunk, "its content fails the checksum");
    reader->records.size = 0;
    void *space = buffer_extend(&reader->records, chunk->size);
    *records = cursor_over(space, chunk->size);
    return ZSTD_decompressDCtx(reader->decompressor, space, chunk->size, stored.bytes,
                               stored.size) == chunk->size ||
           fail_damaged(error, chunk, "it does not decompress");
}

static bool pass_on(struct sink *sink, const struct event *events, size_t count,
                    struct error *error)
{
    for (size_t i = 0; i < count; i++)
        if (!sink->accept(sink, &events[i], error))
            return false;
    return true;
}

/* Events are decoded a few at a time, so that their stacks can be announced. */
static bool read_records(struct reader *reader, const struct chunk *chunk, struct error *error)
{
    struct cursor records = {0};
    if (!load_chunk(reader, chunk, &records, error))
        return false;
    const struct reading *reading = reader->reading;
    struct event_context context = {0};
    struct event events[16];
    size_t count = 0;
    while (cursor_remaining(&records)) {
        uint64_t tag = cursor_uleb(&records);
        struct cursor record = cursor_slice(&records, cursor_uleb(&records));
        if (chunk->kind == CHUNK_DEFINITIONS) {
            decode_definition(&reader->decoder, tag, &record);
            if (tag == TAG_STACK)
                decode_usual_stacks(&reader->decoder, &records);
        } else if (decode_event(&reader->decoder, &context, tag, &record, &events[count])) {
            if (reading->expect_stack && event_has_measures(&events[count]))
                reading->expect_stack(reading->sink, stack_of_event(&events[count]));
            count++;
        }
        if ((count == COUNT_OF(events) || record.failed) &&
            !pass_on(reading->sink, events, count, error))
            return false;
        count %= COUNT_OF(events);
        if (record.failed)
            return fail_damaged(error, chunk, "a record is short, or has a value out of range");
    }
    return pass_on(reading->sink, events, count, error);
}

/* Reads the definitions and lists the chunks of events, up to the end mark or the cut. */
static bool survey_chunks(struct reader *reader, struct error *error)
{
    struct chunk chunk = {.offset = FILE_HEADER_SIZE};
    for (; chunk.offset + CHUNK_HEADER_SIZE <= reader->file_size; chunk.offset = end_of(&chunk)) {
        if (!read_chunk_header(reader, &chunk, error))
            return false;
        if (end_of(&chunk) > reader->file_size)
            break;
        if (!expansion_add(&reader->expansion, end_of(&chunk) - chunk.offset, chunk.size, error))
            return false;
        if (chunk.kind == CHUNK_DEFINITIONS && !read_records(reader, &chunk, error))
            return false;
        if (chunk.kind == CHUNK_EVENTS)
            vector_push(&reader->event_chunks, chunk);
        if (chunk.kind != CHUNK_END)
            continue;
        if (end_of(&chunk) < reader->file_size)
            reading_warn(reader->reading,
                         "ignoring what follows the end of the recording at offset %" PRIu64,
                         end_of(&chunk));
        return true;
    }
    reading_warn(reader->reading,
                 "the recording is incomplete (cut short, or still being written); using its "
                 "whole chunks, up to offset %" PRIu64,
                 chunk.offset);
    return true;
}

static bool use_symfs(struct reading *reading, frame_id first, struct error *error)
{
    const char *symfs = reading->options ? reading->options->symfs : NULL;
    bool is_of_use = false;
    if (!symfs || first == reading->profile->frames.count)
        return true;
    if (!name_frames_again(reading->profile, first, symfs, &is_of_use, error))
        return false;
    if (!is_of_use)
        vector_push(reading->warnings,
                    format_string("--symfs %s adds no names or lines: it has no symbols with the "
                                  "build id of a file that lacks them",
                                  symfs));
    return true;
}

bool recording_read(struct reading *reading, struct error *error)
{
    if (!input_as_file(reading->input, error))
        return false;
    CLEANUP(reader_free)
    struct reader reader = {
        .reading = reading,
        .descriptor = reading->input->source,
        .file_size = reading->input->file_size,
        .decompressor = ZSTD_createDCtx(),
    };
    decoder_init(&reader.decoder, reading->profile);
    reader.decoder.label_filters = reading->label_filters;
    frame_id first = (frame_id)reading->profile->frames.count;
    if (!check_version(&reader, error) || !survey_chunks(&reader, error))
        return false;
    profile_name_remaining_frames(reading->profile);
    if (!use_symfs(reading, first, error))
        return false;
    vector_for_each (chunk, &reader.event_chunks)
        if (!read_records(&reader, chunk, error))
            return false;
    return true;
}
