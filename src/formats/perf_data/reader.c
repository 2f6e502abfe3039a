#include "formats/perf_data/perf_data.h"

#include "formats/perf_data/header.h"
#include "formats/perf_data/record_stream.h"
#include "formats/perf_data/replay.h"

#include <unistd.h>

enum {
    /* How many records are taken from one of several files at a time. */
    BURST = 64
};

/* A run of records. `perf record --threads` writes one for each buffer, after the main one. */
struct part {
    struct record_stream stream;
    uint64_t time;          /* that it has come to */
    char *path;             /* NULL for the main one */
    struct input own_input; /* likewise unused */
};

struct reader {
    struct reading *reading;
    struct header header;
    struct metadata metadata;
    struct replay replay;
    VECTOR(struct part *) parts;
};

static void reader_free(struct reader *reader)
{
    replay_free(&reader->replay);
    vector_for_each (part, &reader->parts) {
        record_stream_free(&(*part)->stream);
        if ((*part)->path)
            input_close(&(*part)->own_input);
        free((*part)->path);
        free(*part);
    }
    vector_free(&reader->parts);
    metadata_free(&reader->metadata);
}

char *perf_data_file_of(const char *path)
{
    AUTO_FREE char *inner = format_string("%s/data", path);
    return strcmp(path, "-") != 0 && access(inner, F_OK) == 0 ? TAKE(inner) : copy_string(path);
}

static struct part *add_part(struct reader *reader)
{
    struct part *part = allocate(1, sizeof *part);
    part->stream = (struct record_stream){
        .input = &part->own_input, .end = UNTIL_THE_END, .is_pipe = reader->header.is_pipe};
    vector_push(&reader->parts, part);
    return part;
}

static bool open_other_parts(struct reader *reader, struct error *error)
{
    for (unsigned number = 0;; number++) {
        AUTO_FREE char *path = format_string("%s.%u", reader->reading->input->name, number);
        if (access(path, F_OK) != 0)
            break;
        struct part *part = add_part(reader);
        part->path = TAKE(path);
        if (!input_open(&part->own_input, part->path, error))
            return fail_within(error, "%s", part->path);
        part->own_input.big_endian = reader->reading->input->big_endian;
    }
    if (reader->parts.count == 1)
        reading_warn(reader->reading, "its samples are in the files data.0, data.1 and so on; "
                                      "name the folder that `perf record --threads` wrote");
    return true;
}

static bool open_parts(struct reader *reader, struct error *error)
{
    struct header *header = &reader->header;
    if (!header_read(header, reader->reading->input, &reader->metadata, error))
        return false;
    struct record_stream *stream = &add_part(reader)->stream;
    stream->input = reader->reading->input;
    stream->to_skip = header->data.offset;
    if (!header->is_pipe && !header->is_unfinished)
        stream->end = header->data.offset + header->data.size;
    return !header->is_folder || open_other_parts(reader, error);
}

/* The rounds of one file say nothing about the others. */
static bool ends_round(const struct reader *reader, const struct perf_record *record)
{
    return reader->parts.count == 1 &&
           (record->type == TOOL_FINISHED_ROUND || record->type == TOOL_FINISHED_START);
}

static bool read_burst(struct reader *reader, struct part *part, struct error *error)
{
    for (int count = 0; count < BURST; count++) {
        struct perf_record record;
        if (!record_stream_next(&part->stream, &record, error))
            return false;
        if (part->stream.ended)
            break;
        if (ends_round(reader, &record))
            replay_end_round(&reader->replay);
        if (record.type >= TOOL_ATTRIBUTES
                ? !metadata_take_record(&reader->metadata, &record, error)
                : !replay_add(&reader->replay, &record, record_stream_file(&part->stream),
                              &part->time, error))
            return false;
    }
    return true;
}

/* NULL when all have ended. */
static struct part *part_furthest_behind(const struct reader *reader)
{
    struct part *chosen = NULL;
    vector_for_each (part, &reader->parts)
        if (!(*part)->stream.ended && (!chosen || (*part)->time < chosen->time))
            chosen = *part;
    return chosen;
}

/* The input shows its own progress, but not that of the files beside it. */
static void show_progress(const struct reader *reader)
{
    uint64_t done = 0;
    uint64_t total = 0;
    vector_for_each (part, &reader->parts) {
        done += (*part)->own_input.bytes_read;
        total += (*part)->own_input.file_size;
    }
    if (total)
        progress_update(&reader->reading->input->progress, done, total);
}

static void warn_of_damage(const struct reader *reader)
{
    const struct record_stream *stream = &reader->parts.items[0]->stream;
    const struct part *cut = NULL;
    vector_for_each (part, &reader->parts)
        if ((*part)->stream.is_cut && !cut)
            cut = *part;
    if (reader->header.is_unfinished)
        reading_warn(reader->reading, "perf was killed or is still running, so the file is "
                                      "incomplete; using the records that it holds");
    else if (cut)
        reading_warn(reader->reading,
                     "%s is cut short at offset %" PRIu64 "; using the records before the cut",
                     cut->path ? cut->path : "the file", input_offset(cut->stream.input));
    else if (reader->header.is_cut)
        reading_warn(reader->reading, "the file is cut short after its last record, so build ids "
                                      "and the names of events may be missing");
    if (stream->text_offset)
        reading_warn(reader->reading,
                     "ignoring text at offset %" PRIu64
                     ", probably perf's own messages; keep its standard error out of the pipe",
                     stream->text_offset);
}

static bool perf_data_read(struct reading *reading, struct error *error)
{
    CLEANUP(reader_free) struct reader reader = {.reading = reading};
    if (!translator_open(&reader.replay.translator, reading, &reader.metadata, error) ||
        !open_parts(&reader, error))
        return false;
    reader.replay.translator.kernel.input_path = reading->input->name;
    for (struct part *part; (part = part_furthest_behind(&reader));) {
        if (!read_burst(&reader, part, error))
            return part->path ? fail_within(error, "%s", part->path) : false;
        show_progress(&reader);
    }
    warn_of_damage(&reader);
    return replay_finish(&reader.replay, error);
}

const struct format perf_data_format = {
    .name = "perf-data",
    .description = "perf.data, from perf record",
    .recognize = perf_data_recognize,
    .read = perf_data_read,
};
