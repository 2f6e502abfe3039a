/*
 * The part of a profile that the browser shows: one event, narrowed by zooms. Choices are kept as
 * keys, not ids, so that they outlast the profile, which `top` replaces at each update.
 */
#pragma once

#include "analysis/costs/cost_tree.h"
#include "analysis/costs/subtotals.h"
#include "analysis/dataset.h"

enum zoom_kind {
    ZOOM_PROCESS,
    ZOOM_THREAD,
    /* These keep the stacks that pass through it. The last two also list only its functions. */
    ZOOM_FUNCTION,
    ZOOM_MODULE,
    ZOOM_KERNEL,
};

struct zoom {
    enum zoom_kind kind;
    uint64_t key;
    char *title;
};

enum state_choice {
    STATES_ALL,
    STATES_RUNNING,
    STATES_WAITING,
    STATE_CHOICE_COUNT
};

/* Hashes that stay the same from one profile to the next. */
struct subject_keys {
    uint64_t own, module;
};

/* Zeroed and with its filters set, it is ready. */
struct selection {
    /* The choices. After changing one, call the function that it names. */
    const struct tally *whole_tally; /* selection_set_input() */
    struct filters filters;          /* a shallow copy; selection_rebuild() */
    bool has_chosen_type; /* or `shown_type` is the first with samples; selection_update() */
    enum state_choice states;
    VECTOR(struct zoom) zooms;

    /* What follows from them */
    bool has_interpreter;
    struct dataset *filtered; /* NULL if the filters would change nothing */
    const struct profile *profile;
    const struct tally *tally;
    type_id shown_type;
    struct cost_tree tree;
    VECTOR(struct subject_keys) keys; /* by subject */
    struct tally zoomed;
    bool borrows_entries; /* from `tally`, since it has all of the event */
    struct totals totals; /* of `zoomed` */
    remark_list remarks;  /* on those */
    bool has_waiting;     /* before zooming */
};

void selection_free(struct selection *selection);

/* Borrows stacks with all their frames. These fail, harmlessly, if the filters leave nothing. */
bool selection_set_input(struct selection *selection, const struct tally *tally,
                         struct error *error);
bool selection_rebuild(struct selection *selection, struct error *error);
void selection_update(struct selection *selection);

/* These three update. There is one zoom of a kind at most. Takes the title. */
void selection_zoom_in(struct selection *selection, struct zoom zoom);
/* False if there was no such zoom. */
bool selection_zoom_out(struct selection *selection, enum zoom_kind kind);
/* Moves on by `step` among the events that have samples. False if there is no other. */
bool selection_step_event(struct selection *selection, int step);

uint64_t key_of_function(const struct profile *profile, function_id id);

static inline struct subject_keys keys_of_subject(const struct selection *selection,
                                                  const struct subject *subject)
{
    return selection->keys.items[subject - selection->tree.subjects.items];
}

/* Whether the zooms to a module or the kernel let it be listed. */
bool selection_lists(const struct selection *selection, const struct subject *subject);
/* A zoom to the thread itself or to its process. The caller owns the title. */
struct zoom zoom_to_task(const struct profile *profile, thread_id thread, enum zoom_kind kind);
/* By thread or by process, with the keys of zooms; of the stacks with `subject`, unless it is NULL.
 */
subtotal_list selection_tasks(const struct selection *selection, enum zoom_kind kind,
                              const struct subject *subject);
