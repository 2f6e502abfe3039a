/*
 * Applies filters to a stream of events.
 *
 * A view takes the events of one source profile after another, and passes on those that are kept
 * with the ids of its target profile. The target gets only the definitions that those events use,
 * and every frame in it has a name. A source must name a frame before an event uses it.
 */
#pragma once

#include "analysis/filter/filters.h"
#include "profile/event.h"

struct view;

enum view_flags {
    VIEW_ALL_EVENTS = 1, /* ignore --event */
    VIEW_ALL_FRAMES = 2, /* as if --all-frames were given */
    VIEW_ALL_TASKS = 4,  /* keep the forks, names, mappings and exits that --pid would drop */
    /* VIEW_ALL_FRAMES unless the filters drop frames, which changes what counts as plumbing. */
    VIEW_WHOLE_STACKS = 8,
    VIEW_TIMELINE = 16,  /* keep entries and exits, which otherwise become sums of calls */
    VIEW_ARGUMENTS = 32, /* as if --arguments were given */
    VIEW_NO_SOURCE = 64, /* leave out the lines of source that the profile has kept */

    /* Without one of these, events lose their labels. See analysis/labels/labeller.h. */
    VIEW_GROUPS = 128,       /* give them a label for each key of --by */
    VIEW_GROUP_FRAMES = 256, /* or a root frame */
    VIEW_LABELS = 512,       /* keep their own */
    VIEW_FEW_LABELS = 1024,  /* or only those with few values */
    VIEW_FIELDS = 2048,      /* turn a tracepoint's fields into labels */
};

/* Borrows all that it is given. */
struct view *view_new(const struct filters *filters, unsigned flags, struct profile *target,
                      struct sink *next);
void view_free(struct view *view);

/* The source must live until view_end_source(). */
void view_begin_source(struct view *view, const struct profile *source);
bool view_accept(struct view *view, const struct event *event, struct error *error);
/* After a source's last event: ends the calls that it has left open. */
bool view_close_calls(struct view *view, struct error *error);
void view_end_source(struct view *view);

/* Fails if no source so far has had a key of --where or --by, and lists those that they have. */
bool view_check_keys(const struct view *view, struct error *error);
/* The same for one profile, before its events come. */
bool filters_check_keys(const struct filters *filters, const struct profile *profile,
                        struct error *error);
/* Whether the filters have dropped a sample. */
bool view_dropped_samples(const struct view *view);
/* Whether --hide has met a function that it matches. */
bool view_hid_functions(const struct view *view);
/* Fills the error with the filter that left nothing, and with what it could have matched. */
bool view_explain_emptiness(const struct view *view, struct error *error);
