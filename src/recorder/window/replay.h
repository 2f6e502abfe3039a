/* Makes a stream that stands alone, with a profile of its own, from the end of a history. */
#pragma once

#include "recorder/window/history.h"

/*
 * The window ends where the stretch `end` starts, and starts at the latest cut that is at least
 * `length` before. It adds to `profile`, which is empty, only what its events use. Frames that
 * still lack a name get their address, so the recorder cannot go on afterwards.
 */
bool replay_window(struct history *history, uint64_t end, uint64_t length, struct profile *profile,
                   struct sink *sink, struct error *error);
