/* The interactive view of a profile, for `report` and `top`. The caller opens the terminal. */
#pragma once

#include "ui/browser/selection.h"

/* What `top` adds. Its weights fade, so they are shown only as shares. */
struct live_status {
    struct buffer state;   /* "live", "paused" */
    struct buffer samples; /* how many there have been */
    bool awaits_names;     /* many samples are held back until their frames have names */
    bool has_output;
    struct buffer output; /* the latest of a launched command, as it came */
};

enum browser_request {
    REQUEST_NONE,
    REQUEST_QUIT,
    REQUEST_PAUSE, /* or resume */
    REQUEST_RESET,
};

struct browser;

/* Borrows both. `live` is NULL for a recording. */
struct browser *browser_new(const struct filters *filters, const struct live_status *live);
void browser_free(struct browser *browser);

/* As selection_set_input(). A later call keeps the user's place. */
bool browser_set_input(struct browser *browser, const struct profile *profile,
                       const struct tally *tally, struct error *error);
void browser_draw(struct browser *browser);
enum browser_request browser_press(struct browser *browser, uint32_t key);

/* All of that for stacks with all their frames. Opens the terminal, and gives it back when the user
 * quits. */
bool browse_recording(const struct filters *filters, const struct totals *whole,
                      struct error *error);
