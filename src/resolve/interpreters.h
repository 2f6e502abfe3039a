/* Follows which interpreter each process runs, and keeps the state of each runtime's row. */
#pragma once

#include "resolve/capture.h"
#include "runtimes/runtime.h"

/* Its owner fills in the first group, and zeroes the rest. */
struct interpreters {
    struct profile *profile;
    bool are_walked;
    const char *unwalked_note; /* what to say on meeting one if they are not */

    void *states[RUNTIMES_MAX]; /* by position in the table; made on first use */
    uint64_t code_generation;
};

void interpreters_free(struct interpreters *interpreters);

/* These two return true if the process's interpreter has changed. */
/* Tell it of each region whose image holds an interpreter. */
bool interpreters_notice(struct interpreters *interpreters, struct live_process *process,
                         const struct region *region);
/* Settles on the interpreter whose loop is outermost in the latest stack, if there is one. */
bool interpreters_confirm(struct live_process *process, const struct unwinder *unwinder);

/* `process` may be NULL. */
struct known_interpreter interpreters_of(const struct interpreters *interpreters,
                                         const struct live_process *process);
void interpreters_take_record(struct interpreters *interpreters, const struct runtime *runtime,
                              struct cursor record, const struct tasks *tasks);
/* Appends the frames of a process that has an interpreter, for the latest stack of the unwinder. */
void interpreters_interleave(struct interpreters *interpreters, const struct live_process *process,
                             const struct capture *capture, const struct unwinder *unwinder,
                             bool reaches_root, placed_frames *placed);

/* True if the walkers have to send all their records again. */
bool interpreters_expire(struct interpreters *interpreters);
/* After a renewal of the profile. */
void interpreters_forget_ids(struct interpreters *interpreters);
