/* The thread of `top` that fades the samples and shows them, in the browser or as plain tables. */
#pragma once

#include "cli/top/feed.h"
#include "cli/top/held_output.h"
#include "ui/browser/browser.h"

/* Zeroed and with its first group set, it is ready to start. */
struct display {
    const struct filters *filters;
    uint64_t interval, half_life; /* nanoseconds */
    bool interactive;
    int niceness;
    struct feed feed;
    struct held_output output; /* only if it is interactive */

    pthread_t thread;
    bool has_thread;
    int wakeup; /* an eventfd that wakes the thread */
    _Atomic(char *) final_state;
    atomic_bool is_running; /* until the user quits, or nobody reads the tables any more */
    atomic_bool stopping;

    /* The rest is the thread's own. */
    struct browser browser;
    struct live_status status;
    struct dataset *latest;
    struct dataset *shown; /* the same as `latest` unless paused */
    bool is_browsing, is_paused, is_final;
    uint64_t began, updated, next_update;
    uint64_t samples, samples_per_second, unnamed;
    size_t notes_printed;
};

bool display_start(struct display *display, struct error *error);
/* The feed has had its last samples. The browser stays, until the user quits. Takes `state`. */
void display_hold(struct display *display, char *state);
/* Ends the thread, if it was started. Unless the user has quit, the last table is printed first. */
void display_stop(struct display *display);
void display_free(struct display *display);
