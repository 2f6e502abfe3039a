/* Turns definitions and events into the records of a recording. */
#pragma once

#include "base/buffer.h"
#include "formats/recording/layout.h"

/* How many rows of each table of a profile have been encoded. */
struct watermarks {
    size_t properties, types, processes, threads, modules, functions, frames, named_frames, stacks;
    size_t sources, label_sets;
};

/* For a new file: row 0 of most tables is implied. */
#define INITIAL_WATERMARKS                                                                         \
    ((struct watermarks){.processes = 1,                                                           \
                         .threads = 1,                                                             \
                         .modules = 1,                                                             \
                         .functions = 1,                                                           \
                         .frames = 1,                                                              \
                         .stacks = 1,                                                              \
                         .label_sets = 1})

/* Appends one definition whose own references are already encoded. False if none is left. */
bool encode_next_definition(struct buffer *chunk, const struct profile *profile,
                            struct watermarks *done);
void encode_event(struct buffer *chunk, struct event_context *context, const struct event *event);
