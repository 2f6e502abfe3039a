/*
 * The process that turns short recordings into profiles, and gets those to the server. It has
 * given up root, and the recorder never waits for it before the end.
 */
#pragma once

#include "push/options.h"
#include "push/parts.h"

#include <sys/types.h>

/* A zeroed one has not been started. */
struct uploader {
    pid_t pid;
    int channel; /* shut it for writing when nothing more comes; it is then readable when done */
};

/* How it went, for the last message. */
struct upload_outcome {
    bool failed; /* for a reason that waiting would not mend */
    struct error error;
    char summary[1024];
};

/* Forks, so call it before the first thread. It fails if the options cannot work. */
bool uploader_start(struct uploader *uploader, const struct push_options *options,
                    const struct filters *filters, struct error *error);
/* Kills it if it is still there. */
void uploader_free(struct uploader *uploader);

/*
 * Passes on a file that holds a recording. With EAGAIN in the error, a later one may pass. One
 * whose time has no end is still being written, and is sent only if we are killed.
 */
bool uploader_give(const struct uploader *uploader, int file, struct time_span time,
                   struct error *error);
/* Waits until it is done. */
struct upload_outcome uploader_outcome(const struct uploader *uploader);
