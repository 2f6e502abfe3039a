#include "formats/perf_data/record_stream.h"

#include "formats/perf_data/layout.h"

enum {
    TEXT_LINE_MAX = 64 * 1024,
    /* A record's type has a zero byte among these, and text has none. */
    TEXT_EVIDENCE = 4,
};

enum outcome {
    FOUND_RECORD,
    FOUND_NOTHING,
    FAILED,
};

void record_stream_free(struct record_stream *stream)
{
    decompressor_free(stream->decompressor);
    buffer_free(&stream->unpacked);
}

uint64_t record_offset(const struct perf_record *record)
{
    return record->body.origin - RECORD_HEADER_SIZE;
}

int record_stream_file(const struct record_stream *stream)
{
    return stream->input->is_plain_file && !stream->is_unpacking ? stream->input->source : -1;
}

static enum outcome malformed(const struct record_stream *stream, const char *fault,
                              struct error *error)
{
    fail_malformed(error, input_offset(stream->input), fault);
    return FAILED;
}

/* From the start of the latest record to the end of the data. */
static uint64_t room_left(const struct record_stream *stream)
{
    return stream->end - input_offset(stream->input);
}

static enum outcome stop(struct record_stream *stream, bool is_cut)
{
    stream->ended = true;
    stream->is_cut = is_cut || stream->unpacked_position < stream->unpacked.size;
    return FOUND_NOTHING;
}

/* Returns the size of the whole record. */
static size_t take_header(struct cursor *bytes, struct perf_record *record)
{
    record->type = cursor_u32(bytes);
    record->misc = cursor_u16(bytes);
    size_t size = cursor_u16(bytes);
    if (record->type >= SIMPLEPERF_FIRST && record->type <= SIMPLEPERF_LAST)
        size |= (size_t)record->misc << 16;
    return size;
}

/* A record may begin in one compressed record and end in a later one. */
static enum outcome next_unpacked(struct record_stream *stream, struct perf_record *record,
                                  struct error *error)
{
    struct buffer *unpacked = &stream->unpacked;
    size_t left = unpacked->size - stream->unpacked_position;
    struct cursor bytes = cursor_over(buffer_text(unpacked) + stream->unpacked_position, left);
    bytes.origin = input_offset(stream->input);
    bytes.big_endian = stream->input->big_endian;
    size_t size = take_header(&bytes, record);
    if (!bytes.failed && (size < RECORD_HEADER_SIZE || size > SECTION_SIZE_MAX))
        return malformed(stream, "a compressed record has an impossible size", error);
    if (!bytes.failed && size <= left) {
        record->body = cursor_slice(&bytes, size - RECORD_HEADER_SIZE);
        stream->unpacked_position += size;
        return FOUND_RECORD;
    }
    memmove(unpacked->bytes, bytes.bytes, left);
    unpacked->size = left;
    stream->unpacked_position = 0;
    if (!decompressor_step(stream->decompressor, &stream->packed, unpacked, error))
        return FAILED;
    stream->is_unpacking = unpacked->size > left || cursor_remaining(&stream->packed);
    return FOUND_NOTHING;
}

static enum outcome start_unpacking(struct record_stream *stream, const struct perf_record *record,
                                    struct error *error)
{
    struct cursor body = record->body;
    stream->packed =
        cursor_slice(&body, record->type == TOOL_COMPRESSED2 ? cursor_u64(&body) : body.size);
    stream->packed.big_endian = false;
    if (body.failed)
        return malformed(stream, "compressed data is larger than its record", error);
    if (!stream->packed.size)
        return FOUND_NOTHING;
    if (!stream->decompressor)
        stream->decompressor = decompressor_for(stream->packed);
    if (!stream->decompressor)
        return malformed(stream, "a compressed record does not hold zstd data", error);
    stream->is_unpacking = true;
    return FOUND_NOTHING;
}

static size_t count_text(struct cursor bytes, size_t limit)
{
    size_t count = 0;
    for (; count < limit; count++) {
        uint8_t byte = cursor_u8(&bytes);
        if (byte < ' ' && (!byte || !strchr("\t\n\r\033", byte)))
            break;
    }
    return count;
}

static bool starts_text(const struct record_stream *stream, struct cursor bytes)
{
    size_t count = count_text(bytes, TEXT_EVIDENCE);
    if (!stream->after_text)
        return count == TEXT_EVIDENCE;
    /* In little-endian order, the type of an MMAP2 record starts with a newline. */
    bool is_blank_line = bytes.bytes[0] == '\n' && cursor_u32(&bytes) != PERF_RECORD_MMAP2;
    return is_blank_line || count == min_u64(TEXT_EVIDENCE, bytes.size);
}

/* With `2>&1`, perf's messages stand after its records, and also between the last few. */
static enum outcome skip_line(struct record_stream *stream, struct error *error)
{
    struct cursor bytes;
    if (!input_peek(stream->input, TEXT_LINE_MAX, &bytes, error))
        return FAILED;
    const uint8_t *newline = memchr(bytes.bytes, '\n', bytes.size);
    stream->to_skip = newline ? (size_t)(newline - bytes.bytes) + 1 : bytes.size;
    if (count_text(bytes, stream->to_skip) < stream->to_skip)
        return malformed(stream, "this is neither a record nor a line of text", error);
    if (!stream->text_offset)
        stream->text_offset = input_offset(stream->input);
    stream->after_text = true;
    return FOUND_NOTHING;
}

static enum outcome take_tracing_data(struct record_stream *stream, struct perf_record *record,
                                      struct error *error)
{
    size_t size = cursor_u32(&record->body);
    size_t start = stream->to_skip;
    /* simpleperf puts the data inside the record. */
    if (size <= cursor_remaining(&record->body)) {
        record->body = cursor_slice(&record->body, size);
        return FOUND_RECORD;
    }
    if (size > SECTION_SIZE_MAX || start + size > room_left(stream))
        return malformed(stream, "the tracing data has an impossible size", error);
    struct cursor bytes;
    if (!input_peek(stream->input, start + size, &bytes, error))
        return FAILED;
    cursor_bytes(&bytes, start);
    record->body = cursor_slice(&bytes, size);
    stream->to_skip += size;
    return bytes.failed ? stop(stream, true) : FOUND_RECORD;
}

static enum outcome pass_hardware_trace(struct record_stream *stream,
                                        const struct perf_record *record, struct error *error)
{
    struct cursor body = record->body;
    uint64_t size = cursor_u64(&body);
    if (body.failed || size > room_left(stream) - stream->to_skip)
        return malformed(stream, "a hardware trace has an impossible size", error);
    stream->to_skip += size;
    return FOUND_RECORD;
}

static enum outcome take_record(struct record_stream *stream, struct cursor bytes,
                                struct perf_record *record, struct error *error)
{
    size_t size = take_header(&bytes, record);
    /* After a crash, the last blocks of a file may never have been written. */
    bool is_hole = !record->type && !size && stream->end == UNTIL_THE_END && !stream->is_pipe;
    if (bytes.failed || is_hole)
        return stop(stream, true);
    if (size < RECORD_HEADER_SIZE || size > SECTION_SIZE_MAX)
        return malformed(stream, "a record has an impossible size", error);
    if (size > room_left(stream))
        return malformed(stream, "a record runs past the end of the data", error);
    if (bytes.size < size && !input_peek(stream->input, size, &bytes, error))
        return FAILED;
    if (bytes.size < size)
        return record->type > UINT16_MAX ? malformed(stream, "this is not a record", error)
                                         : stop(stream, true);
    bytes = cursor_at(&bytes, RECORD_HEADER_SIZE);
    record->body = cursor_slice(&bytes, size - RECORD_HEADER_SIZE);
    stream->to_skip = size;
    stream->after_text = false;
    switch (record->type) {
    case TOOL_COMPRESSED:
    case TOOL_COMPRESSED2:
        return start_unpacking(stream, record, error);
    case TOOL_TRACING_DATA:
        return take_tracing_data(stream, record, error);
    case TOOL_AUXTRACE:
        return pass_hardware_trace(stream, record, error);
    default:
        return FOUND_RECORD;
    }
}

static enum outcome next_in_input(struct record_stream *stream, struct perf_record *record,
                                  struct error *error)
{
    struct cursor bytes;
    while (stream->to_skip) {
        if (!input_peek(stream->input, 1, &bytes, error))
            return FAILED;
        if (!bytes.size)
            return stop(stream, true);
        size_t size = min_u64(stream->to_skip, bytes.size);
        input_consume(stream->input, size);
        stream->to_skip -= size;
    }
    if (!room_left(stream))
        return stop(stream, false);
    if (!input_peek(stream->input, RECORD_HEADER_SIZE, &bytes, error))
        return FAILED;
    if (!bytes.size)
        return stop(stream, stream->end != UNTIL_THE_END);
    if (stream->is_pipe && starts_text(stream, bytes))
        return skip_line(stream, error);
    return take_record(stream, bytes, record, error);
}

bool record_stream_next(struct record_stream *stream, struct perf_record *record,
                        struct error *error)
{
    enum outcome outcome = FOUND_NOTHING;
    while (outcome == FOUND_NOTHING && !stream->ended)
        outcome = (stream->is_unpacking ? next_unpacked : next_in_input)(stream, record, error);
    return outcome != FAILED;
}
