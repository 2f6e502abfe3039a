/*
 * Removes the files that a command's runtime writes only because we asked it to.
 *
 * They can outlast the recorder, which may be killed, and the command, whose children may run on.
 * So a process of its own stands by until then.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A process that needs the folder for as long as it runs makes a file "PID.user" there. */
#define FOLDER_USER_SUFFIX ".user"
/* A runtime's row may put this file there. It goes when the recording ends. */
#define RECORDING_MARK "recording"

struct leftovers {
    int32_t pid;        /* of the command */
    const char *folder; /* a temporary one, or NULL; borrowed */
    bool has_perf_map;  /* of the command, in /tmp */
    bool is_watched;
    int watcher;
};

/* Call it before the command runs. */
void leftovers_watch(struct leftovers *leftovers);
void leftovers_end_recording(const struct leftovers *leftovers);
/* Removes them, or leaves that to the watcher if they are in use. A zeroed one needs nothing. */
void leftovers_remove(struct leftovers *leftovers);
