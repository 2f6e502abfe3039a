/*
 * Applies filters to a stream of events.
 *
 * A view takes the events of one source profile after another, and passes on those that are kept
 * with the ids of its target profile. The target gets only the definitions that those events use,
 * unless it borrows them, and every frame in it has a name. A source must name a frame before an
 * event uses it.
 */
#pragma once

#include "analysis/filter/filters.h"
#include "analysis/heap/replay.h"
#include "analysis/labels/conditions.h"
#include "analysis/labels/groups.h"
#include "analysis/labels/labeller.h"
#include "analysis/open_calls.h"
#include "analysis/stack_memo.h"
#include "profile/loan.h"

enum view_flags {
    VIEW_ALL_EVENTS = 1, /* ignore --event */
    VIEW_ALL_FRAMES = 2, /* as if --all-frames were given */
    VIEW_ALL_TASKS = 4,  /* keep the forks, names, mappings and exits that --pid would drop */
    /* VIEW_ALL_FRAMES unless the filters drop frames, which changes what counts as plumbing. */
    VIEW_WHOLE_STACKS = 8,
    VIEW_TIMELINE = 16,  /* keep entries and exits, which otherwise become sums of calls */
    VIEW_ARGUMENTS = 32, /* as if --arguments were given */
    VIEW_NO_SOURCE = 64, /* leave out the source and the machine code that are kept */

    /* Without one of these, events lose their labels. See analysis/labels/labeller.h. */
    VIEW_GROUPS = 128,       /* give them a label for each key of --by */
    VIEW_GROUP_FRAMES = 256, /* or a root frame */
    VIEW_LABELS = 512,       /* keep their own */
    VIEW_FEW_LABELS = 1024,  /* or only those with few values */
    VIEW_FIELDS = 2048,      /* turn a tracepoint's fields into labels */

    /* See analysis/heap/replay.h. */
    VIEW_BLOCKS = 4096,      /* keep births and deaths, which otherwise become samples and sums */
    VIEW_BIRTH_TIMES = 8192, /* what is in use has the time of its birth, out of order */
    VIEW_ONE_INPUT =
        16384, /* so sums of peaks pass like any others, and the replay needs no finish */

    VIEW_DURATIONS = 32768,  /* keep the histograms of call times */
    VIEW_MAY_BORROW = 65536, /* definitions that no event uses do no harm: see view_borrow() */
};

/* What the filters make of one thread, function or stack. Each is judged once. */
enum filter_verdict {
    JUDGED = 1 << 0,
    MATCHES_PID = 1 << 1,
    MATCHES_THREAD = 1 << 2,
    MATCHES_TIME = 1 << 3,
    MATCHES_FOCUS = 1 << 4,
    MATCHES_MODULE = 1 << 5,
    MATCHES_HIDE = 1 << 6,
    SHOWS_LEAF = 1 << 7,
    MATCHES_STATE = 1 << 8,
    MATCHES_WHERE = 1 << 9,
};

#define SAMPLE_KEPT                                                                                \
    (MATCHES_PID | MATCHES_THREAD | MATCHES_TIME | MATCHES_STATE | MATCHES_WHERE | MATCHES_FOCUS | \
     MATCHES_MODULE)

struct view {
    const struct filters *filters;
    struct sink *next;
    struct importer importer;
    unsigned flags;
    bool met_too_deep, has_conditions, judges_samples, only_translates;
    struct sink labelling; /* takes the events that are kept, and passes them on to `next` */
    struct labeller labeller;
    struct group_framer framer;
    struct heap_replay heap; /* its owner finishes it */

    /* Of the present source */
    id_list threads, functions; /* verdicts */
    id_list label_sets;         /* in the target, plus one, where nothing else decides them */
    struct stack_memo stack_verdicts, imported_stacks, leaves, packaged_leaves;
    struct loan loan;
    struct open_calls calls;
    bool only_copies; /* each frame so far has become a new one, so each stack will too */
    bool takes_source, has_start;
    uint64_t start;

    /* Of all sources, to say why nothing was left */
    unsigned ever_matched;
    bool dropped_samples, has_times;
    uint64_t latest;
    struct string_pool process_names, thread_names, module_names;
    struct string_pool function_names; /* only with --focus */
    struct string_pool state_names;    /* only with --state */
    struct condition_tester where, where_code;
    key_list missing_keys; /* those of the filters that no source has had; the names are borrowed */
    struct string_pool key_names; /* of the sources that lacked one */
};

/* Borrows all that it is given. The view must not move. */
void view_init(struct view *view, const struct filters *filters, unsigned flags,
               struct profile *target, struct sink *next);
void view_free(struct view *view);

/* The source must live until view_end_source(). */
void view_begin_source(struct view *view, const struct profile *source);
/*
 * After that, lets the target borrow the source's frames and stacks, if the view's flags allow that
 * and its filters drop nothing. If it `takes` them, the source can only be freed after its end.
 */
void view_borrow(struct view *view, struct profile *source, bool takes);
bool view_accept(struct view *view, const struct event *event, struct error *error);
/* After its last event: closes the calls and the blocks of memory that it has left open. */
bool view_close_source(struct view *view, struct error *error);
void view_end_source(struct view *view);

/* Notes which keys of the filters the present source has. */
void view_find_keys(struct view *view);
/* The same for the fields that `perf script` has printed, which only the samples name. */
void view_find_printed_keys(struct view *view, const struct event *event);

/* Between view.c and view_memory.c. */
void view_start_replay(struct view *view);
/* For an event of memory, or a sum of a type with TYPE_AT_PEAK. */
bool view_accept_memory(struct view *view, const struct event *event, struct error *error);
/* Nanoseconds from the source's start. */
uint64_t view_elapsed(struct view *view, uint64_t time);
/*
 * The verdict on a sample or a sum, as if its time were kept. It gets the target's type, and if it
 * is kept the target's other ids and labels too.
 */
unsigned view_translate(struct view *view, struct event *event);

/* Fails if no source so far has had a key of --where or --by, and lists those that they have. */
bool view_check_keys(const struct view *view, struct error *error);
/* The same for one profile, before its events come. */
bool filters_check_keys(const struct filters *filters, const struct profile *profile,
                        struct error *error);
/* Fills the error with the filter that left nothing, and with what it could have matched. */
bool view_explain_emptiness(const struct view *view, struct error *error);
