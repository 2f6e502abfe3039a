/* What the files of a view share. */
#pragma once

#include "analysis/filter/view.h"
#include "analysis/labels/conditions.h"
#include "analysis/labels/groups.h"
#include "analysis/labels/labeller.h"
#include "analysis/open_calls.h"
#include "analysis/stack_memo.h"
#include "profile/importer.h"

/* What the filters make of one thread, function or stack. Each is judged once. */
enum verdict {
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
    unsigned flags;
    struct sink *next;
    struct importer importer;
    bool met_too_deep, has_conditions, judges_samples;
    struct sink labelling; /* takes the events that are kept, and passes them on to `next` */
    struct labeller labeller;
    struct group_framer framer;

    /* Of the present source */
    id_list threads, functions; /* verdicts */
    struct stack_memo stack_verdicts, imported_stacks, leaves;
    struct open_calls calls;
    bool has_start;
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

/* Notes which keys of the filters the present source has. */
void view_find_keys(struct view *view);
/* The same for the fields that `perf script` has printed, which only the samples name. */
void view_find_printed_keys(struct view *view, const struct event *event);
