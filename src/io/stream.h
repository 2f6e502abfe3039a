/*
 * Buffered writing to a descriptor, which it borrows. A writer appends to `pending` and calls
 * stream_drain() now and then. The first failure is kept until stream_flush() reports it.
 * With the descriptor -1, draining leaves all in `pending`.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct stream {
    int descriptor;
    const char *name; /* for errors; borrowed */
    struct buffer pending;
    int failure; /* an errno */
};

void stream_free(struct stream *stream);

/* Writes what is pending if there is enough of it. */
void stream_drain(struct stream *stream);
bool stream_flush(struct stream *stream, struct error *error);

/* Fills the error for a write to `name` that has just failed, with the remedy that errno asks. */
bool fail_to_write(struct error *error, const char *name);
