/*
 * The one profile that a program can start and stop by itself, with a helper to record it.
 *
 * Call these inside EXCLUSIVELY(). Those that can fail return 0 or a negated errno.
 */
#pragma once

#include "sampler/capture/sample.h"

/* `arguments` is the helper's command line, up to a NULL. */
int region_start(const char *const *arguments, struct sample_filter filter);
/* Takes part in the region of another process, as a forked child of it would. */
int region_join(const struct region_invitations *given);
/*
 * After either of those: begins to count Python's calls, if the region counts calls. It is a step
 * of its own, so that the Python package can finish first. Its folder, if not NULL, is left out.
 */
void region_hook_python(const char *own_folder);
/* Returns once the first output holds all the samples so far. */
int region_flush(void);
int region_stop(void);

/* Sets the message, and returns the number, negated. */
int region_fail(int number, const char *message);

/* The rest need no lock. A forked child has not started its parent's profile. */
bool region_is_started(void);
/* Those of the latest region that it has started or joined. */
const struct region_invitations *region_invitations(void);
/* The cause and the remedy of the latest failure, or the summary after a stop. */
const char *region_message(void);
/* Only the cause and the remedy, a line each. */
const char *region_failure(void);
/* After a stop: one of its warnings, or NULL past the last. */
const char *region_warning(size_t index);
/* After a stop: where the output `path` was written. It gives `path` itself if that was free. */
const char *region_location_of(const char *path);

struct region_guard {
    int saved_errno, cancel_state;
};

struct region_guard region_lock(void);
void region_unlock(const struct region_guard *guard);

/* Holds the lock until the end of the scope, and keeps errno. */
#define EXCLUSIVELY()                                                                              \
    __attribute__((cleanup(region_unlock), unused)) struct region_guard guard = region_lock()
