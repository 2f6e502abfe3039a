/* The start of a perf.data, and the sections of a file that its header points to. */
#pragma once

#include "formats/perf_data/metadata.h"

enum {
    PIPE_HEADER_SIZE = 16
};

struct section {
    uint64_t offset, size;
};

struct header {
    bool big_endian;
    bool is_pipe; /* it has nothing but records */
    struct section data;
    bool is_folder;     /* the samples are in the files data.0, data.1 and so on beside it */
    bool is_unfinished; /* the recorder never came back to fill in the size of the data */
    bool is_cut;        /* the file ends before its last section does */
};

bool header_has_magic(struct cursor head);
/* Tells the byte order, and a pipe from a file. */
bool header_parse_start(struct header *header, struct cursor head, struct error *error);
/* Reads the rest of a file's header, its events and its features. */
bool header_read_file(struct header *header, int descriptor, struct metadata *metadata,
                      struct error *error);
