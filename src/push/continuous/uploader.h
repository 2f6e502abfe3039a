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
    int channel; /* after uploader_stop(), readable when it is done */
};

/* How it went, for the last message. */
struct upload_outcome {
    bool failed; /* for a reason that waiting would not mend */
    struct error error;
    char summary[1024];
};

/* Forks, so call it before the first thread. It fails if the options cannot work. */
bool uploader_start(struct uploader *uploader, const struct push_options *options,
                    const struct filters *filters, warning_printer *warn, struct error *error);
/* Kills it if it is still there. */
void uploader_free(struct uploader *uploader);

/* Passes on a file that holds a whole recording. With EAGAIN in the error, a later one may pass. */
bool uploader_give(const struct uploader *uploader, int file, struct time_span time,
                   struct error *error);
/* Passes on a recording that is still being written. It is sent only if we are killed. */
bool uploader_show(const struct uploader *uploader, int file, uint64_t since);
/* Nothing more comes. It sends what it has, as it also does if we are killed. */
void uploader_stop(const struct uploader *uploader);
/* Waits for that. */
struct upload_outcome uploader_outcome(const struct uploader *uploader);
