/* The thread of `top` that fades the samples and shows them, in the browser or as plain tables. */
#pragma once

#include "cli/top/feed.h"
#include "cli/top/held_output.h"

struct display_settings {
    struct feed *feed;
    const struct filters *filters;
    struct held_output *output;   /* of a launched command, or NULL */
    uint64_t interval, half_life; /* nanoseconds */
    bool interactive;
    int niceness;
};

struct display;

/* Borrows what the settings point to. NULL on failure. */
struct display *display_start(const struct display_settings *settings, struct error *error);
/* The user has quit, or nobody reads the tables any more. */
bool display_has_ended(const struct display *display);
/* The feed has had its last samples. The browser stays, saying `state`, until the user quits. */
void display_hold(struct display *display, const char *state);
/* Ends the thread and frees it. Unless the user has quit, the last table is printed first. */
void display_stop(struct display *display);
