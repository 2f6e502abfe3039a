/* The start of a perf.data, and the sections of a file that its header points to. */
#pragma once

#include "formats/perf_data/metadata.h"
#include "io/input.h"

struct section {
    uint64_t offset, size;
};

struct header {
    bool is_pipe;        /* it has nothing but records */
    struct section data; /* the size is only that of a finished file */
    bool is_folder;      /* the samples are in the files data.0, data.1 and so on beside it */
    bool is_unfinished;  /* the recorder never came back to fill in the size of the data */
    bool is_cut;         /* the file ends before its last section does */
};

/*
 * Gives the input its byte order. For a file it also reads the events and the features. Those stand
 * at its end, so a file that comes as a stream is copied.
 */
bool header_read(struct header *header, struct input *input, struct metadata *metadata,
                 struct error *error);
