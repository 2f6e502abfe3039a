/*
 * The recording that events stream into while a command records.
 *
 * It has a name on the disk from before the target starts, so that it outlives a recorder that is
 * killed or runs out of memory. That is the name of the .data output if it is free. Otherwise it
 * is NAME.unfinished.data beside an output, and what has the output's name stays until the end.
 */
#pragma once

#include "convert/outputs.h"

/* A zeroed one has not been opened. */
struct live_recording {
    struct output wanted;      /* the .data output; its `file` is NULL if there is none */
    struct output_file *spare; /* holds the events while `wanted` does not, or NULL */
    char *location;
    struct stream stream;
    struct event_writer *writer;
    struct file_owner owner;
    unsigned rescues;
    bool has_begun;
    /* Set before it is opened, if all events come at the end. It has no name until then. */
    bool is_deferred;
};

/* Takes the first recording that can be read back out of the list. Free it even on failure. */
bool live_recording_open(struct live_recording *recording, output_list *outputs,
                         const struct file_owner *owner, const struct profile *profile,
                         struct error *error);
/* Leaves no trace, unless it has begun. */
void live_recording_free(struct live_recording *recording);

/* The target is known to run. */
bool live_recording_begin(struct live_recording *recording, struct error *error);
/* Writes what is pending. If the file has been removed, it goes on in the temporary folder. */
bool live_recording_flush(struct live_recording *recording, struct error *error);

/* Moves it to the .data output, if there is one. */
bool live_recording_publish(struct live_recording *recording, enum run_outcome outcome,
                            remark_list *warnings, struct error *error);
/* Once all outputs have been made, removes the file that only served for that. */
void live_recording_drop_spare(struct live_recording *recording);
/* After a failure: a path that leads to it, or NULL if it cannot be kept. */
const char *live_recording_keep(struct live_recording *recording);
