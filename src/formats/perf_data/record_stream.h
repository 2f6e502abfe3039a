/*
 * Splits an input into perf's records, in the order of the file. It unpacks compressed records,
 * and steps over hardware traces and over text that got into a pipe.
 */
#pragma once

#include "io/input.h"
#include "perf/record.h"

#define UNTIL_THE_END UINT64_MAX

/* Its owner fills in the first group. */
struct record_stream {
    struct input *input; /* borrowed */
    uint64_t end;        /* of the records, or UNTIL_THE_END */
    uint64_t to_skip;    /* bytes before the next record */
    bool is_pipe;

    bool ended;
    bool is_cut;          /* it ended inside a record, or before `end` */
    uint64_t text_offset; /* of the first text between records, or 0 */

    bool after_text;
    struct decompressor *decompressor;
    struct cursor packed; /* the rest of the compressed record, in the input's window */
    bool is_unpacking;
    struct buffer unpacked;
    size_t unpacked_position;
};

void record_stream_free(struct record_stream *stream);

/*
 * Gives a record, which holds until the next call, unless it sets `ended`. The body of a tracing
 * data record is the data that follows it in the file.
 */
bool record_stream_next(struct record_stream *stream, struct perf_record *record,
                        struct error *error);

/* Where a record starts in the file, or else the compressed record that it came from. */
uint64_t record_offset(const struct perf_record *record);
/* The descriptor of a file that has the latest record at its offset, or -1 if none does. */
int record_stream_file(const struct record_stream *stream);
