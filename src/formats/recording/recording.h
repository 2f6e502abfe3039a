/* Stackwell's own file, with the whole event stream. See docs/internals/recording-format.md. */
#pragma once

#include "formats/format.h"

bool recording_recognize(struct cursor head);
bool recording_read(struct reading *reading, struct error *error);

/* Borrows both. The profile may go on growing, and frames may be named after they are used. */
struct event_writer *recording_writer_new(const struct profile *profile, struct stream *stream);
/* Writes out all events and definitions so far, so that they survive if we are killed. */
bool recording_writer_flush(struct event_writer *writer, struct error *error);
